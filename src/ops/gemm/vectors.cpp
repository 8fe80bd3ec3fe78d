#include "ops/gemm/vectors.h"

#include "ops/gemm/factor.h"

namespace pumice::ops {
namespace {

using gpu::Capabilities;

constexpr int64_t kMaxVectors = 8;
constexpr int64_t kMaxVectorsBesideMatrixUnits = 4;
constexpr int64_t kMaxRun = 8;
constexpr int64_t kThreads = 256;

// Neighbouring threads should read this many neighbouring bytes, and at least the second.
constexpr int64_t kLineBytes = 128;
constexpr int64_t kSectorBytes = 32;

// A split costs a second dispatch, so each thread of one makes at least this many passes.
constexpr int64_t kMinPassesInSplit = 16;

struct Shape {
  int64_t lines;             // that share each load of a vector, where runs go along the depth
  int64_t loads;             // of the matrix, in flight in each thread
  int64_t threads_per_unit;  // teams grow until a compute unit has so many
};

constexpr auto kShapes = std::to_array<Shape>({
    {2, 8, 1024},
    {4, 4, 1024},
    {2, 4, 1024},
    {4, 8, 512},
    {1, 8, 1024},
    {8, 8, 2048},
    {4, 4, 2048},
    {2, 8, 512},
});

// How the matrix is read.
struct Runs {
  bool are_along_depth;
  int64_t length;
  int64_t bytes;

  int64_t step_depth() const { return are_along_depth ? length : 1; }
};

Runs runs_of(const Product& product) {
  if (product.quantization) return {true, 128 / product.quantization->bits, 16};
  const View& matrix = product.b.view;
  const bool are_along_depth =
      product.out.columns() == 1 || (product.depth > 1 && matrix.strides[2] <= matrix.strides[1]);
  const bool are_whole = has_whole_vectors(matrix, are_along_depth ? 2 : 1);
  const int64_t length = are_whole ? std::min(max_vector_width(matrix.dtype), kMaxRun) : 1;
  return {are_along_depth, length, length * bytes_of(matrix.dtype)};
}

int64_t count_threads(const Capabilities& capabilities) {
  return std::min(kThreads, power_of_two_within(capabilities.threads));
}

Tiling tiling_of(const Capabilities& capabilities, const Product& product, const Shape& shape) {
  const Runs runs = runs_of(product);
  const Output& out = product.out;
  const int64_t threads = count_threads(capabilities);
  const int64_t lines = !runs.are_along_depth ? runs.length : out.columns() == 1 ? 1 : shape.lines;
  const int64_t steps = std::max<int64_t>(shape.loads / (runs.are_along_depth ? lines : 1), 1);

  const int64_t teams = out.batches() * divide_up(out.columns(), lines);
  const int64_t depth_of_pass = steps * runs.step_depth();
  const int64_t to_fill = divide_up(shape.threads_per_unit * capabilities.compute_units, teams);
  const int64_t least = runs.are_along_depth ? kLineBytes / runs.bytes : 1;
  const int64_t most = runs.are_along_depth ? threads : threads * runs.bytes / kSectorBytes;
  const int64_t team = power_of_two_from(
      std::min({std::max(to_fill, least), most, divide_up(product.depth, depth_of_pass)}));

  const Tiling whole{MatrixKernel::kVectors, team, power_of_two_from(out.rows()), lines,
                     team * depth_of_pass};
  const int64_t passes = divide_up(product.depth, whole.depth);
  return whole.split(product.depth, std::min(to_fill / team, passes / kMinPassesInSplit));
}

int64_t count_vectors(const Product& product) {
  const Output& out = product.out;
  const bool can_transpose = !product.quantization && !out.epilogue.column_scales;
  return can_transpose ? std::min(out.rows(), out.columns()) : out.rows();
}

}  // namespace

bool has_few_vectors(const Product& product) {
  return !product.has_patches() && product.out.view.rank() == 3 &&
         count_vectors(product) <= kMaxVectors;
}

bool suits_vectors(const Capabilities& capabilities, const Product& product) {
  return has_few_vectors(product) && (count_vectors(product) <= kMaxVectorsBesideMatrixUnits ||
                                      !capabilities.matrix_shape(product.dtype()));
}

std::vector<Tiling> list_vector_tilings(const Capabilities& capabilities, const Product& given) {
  const Product product = with_vectors_as_rows(given).value_or(given);
  // More lines share the work on the vectors, where there is much of that.
  const bool is_busy = product.quantization || product.out.rows() > kMaxVectorsBesideMatrixUnits;
  std::vector<Tiling> all{tiling_of(capabilities, product, kShapes[is_busy ? 1 : 0])};
  for (const Shape& shape : kShapes) {
    const Tiling tiling = tiling_of(capabilities, product, shape);
    if (std::ranges::count(all, tiling) == 0) all.push_back(tiling);
  }
  return all;
}

std::optional<Product> with_vectors_as_rows(const Product& product) {
  if (product.out.rows() == count_vectors(product)) return std::nullopt;
  return Product{product.b, product.a, product.depth, product.out.transposed()};
}

int64_t bind_vectors(Device& device, Launch& launch, const Product& product, const Tiling& tiling,
                     const Output& out) {
  const Runs runs = runs_of(product);
  const int64_t blocks = divide_up(out.columns(), tiling.columns);
  const int64_t teams = out.batches() * blocks;
  const int64_t piece = std::min(runs.step_depth(), max_vector_width(product.dtype()));
  if (runs.are_along_depth) launch.use_subgroups();
  launch.label("matmul_vectors")
      .compute_in(product.dtype())
      .threads(count_threads(device.capabilities()))
      .define("VECTORS", tiling.rows)
      .define("IS_ALONG_DEPTH", runs.are_along_depth)
      .define("VECTOR_WIDTH", runs.length)
      .define("LINES", tiling.columns)
      .define("STEPS", tiling.depth / tiling.threads / runs.step_depth())
      .define("VECTORS_HAVE_RUNS", piece > 1 && product.a.view.has_aligned_vectors(2, piece))
      .read("a", product.a.view)
      .read("b", product.b.view);
  bind_quantization(launch, product.quantization);
  bind_output(launch, out, 1);
  launch.set_indices("a_strides", product.a.view.strides)
      .set_indices("b_strides", product.b.view.strides)
      .set_index("depth", product.depth)
      .set_index("split_depth", tiling.split_depth(product.depth))
      .set_index("teams", teams)
      .set_int("team_size", tiling.threads)
      .set_divisor("blocks", blocks)
      .set_divisor("splits", tiling.splits)
      .arithmetic(2 * product.out.view.count() * product.depth);
  return divide_up(teams * tiling.threads, launch.threads());
}

}  // namespace pumice::ops
