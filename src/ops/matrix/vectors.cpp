#include "ops/matrix/vectors.h"

#include <bit>

#include "gpu/arithmetic.h"
#include "ops/matrix/factor.h"

namespace pumice::ops {
namespace {

constexpr int64_t kMostVectors = 8;
constexpr int64_t kMostRun = 8;

// The lines that share each load of a vector, where a run goes along the depth.
constexpr int64_t kLinesAlongDepth = 4;

// Of the matrix, by each thread. With many vectors, registers leave room for half as many.
constexpr int64_t kLoadsInFlight = 8;

// Teams grow until a compute unit has this many threads.
constexpr int64_t kThreadsPerUnit = 1024;

// Neighbouring threads should read this many neighbouring bytes, and at least the second.
constexpr int64_t kLineBytes = 128;
constexpr int64_t kSectorBytes = 32;

// A split costs a second dispatch, so each thread of one makes at least this many passes.
constexpr int64_t kLeastPassesInSplit = 16;

struct Plan {
  bool is_along_depth;  // which way a run of the matrix goes
  int64_t run;
  int64_t lines;   // that a team makes
  int64_t steps;   // runs of each line that a thread takes in one pass of its loop
  int64_t blocks;  // of such lines, in a batch
  int64_t team_size;
  int64_t splits;
  int64_t split_depth;
};

int64_t power_of_two_from(int64_t least) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(least)));
}

Plan make_plan(const Device& device, const View& matrix, const Output& out, int64_t depth,
               int64_t threads) {
  Plan plan{};
  plan.is_along_depth = out.columns() == 1 || (depth > 1 && matrix.strides[2] <= matrix.strides[1]);
  const bool has_runs = has_whole_runs(matrix, plan.is_along_depth ? 2 : 1);
  plan.run = has_runs ? std::min(widest_run(matrix.dtype), kMostRun) : 1;
  plan.lines = !plan.is_along_depth ? plan.run : out.columns() == 1 ? 1 : kLinesAlongDepth;
  const int64_t loads = 2 * out.rows() > kMostVectors ? kLoadsInFlight / 2 : kLoadsInFlight;
  plan.steps = loads / (plan.is_along_depth ? plan.lines : 1);
  plan.blocks = divide_up(out.columns(), plan.lines);

  const int64_t teams = out.batches() * plan.blocks;
  const int64_t run_bytes = plan.run * bytes_of(matrix.dtype);
  const int64_t depth_of_pass = plan.steps * (plan.is_along_depth ? plan.run : 1);
  const int64_t to_fill = divide_up(kThreadsPerUnit * device.capabilities().compute_units, teams);
  const int64_t least = plan.is_along_depth ? kLineBytes / run_bytes : 1;
  const int64_t most = plan.is_along_depth ? threads : threads * run_bytes / kSectorBytes;
  plan.team_size = power_of_two_from(
      std::min({std::max(to_fill, least), most, divide_up(depth, depth_of_pass)}));

  const int64_t passes = divide_up(depth, plan.team_size * depth_of_pass);
  plan.splits =
      std::max<int64_t>(std::min(to_fill / plan.team_size, passes / kLeastPassesInSplit), 1);
  plan.split_depth = divide_up(passes, plan.splits) * plan.team_size * depth_of_pass;
  return plan;
}

// `vectors` has a line for each row of `out`, and `matrix` one for each column.
void multiply_rows(Device& device, const View& vectors, const View& matrix, int64_t depth,
                   const Output& out) {
  Launch launch(device, "ops/matrix/vectors.comp");
  const Plan plan = make_plan(device, matrix, out, depth, launch.threads());
  const SplitSums sums(device, out, plan.splits);
  const int64_t teams = out.batches() * plan.splits * plan.blocks;
  launch.label("matmul_vectors")
      .compute_in(matrix.dtype)
      .define("VECTORS", power_of_two_from(out.rows()))
      .define("IS_ALONG_DEPTH", plan.is_along_depth)
      .define("RUN", plan.run)
      .define("LINES", plan.lines)
      .define("STEPS", plan.steps)
      .define("VECTORS_HAVE_RUNS",
              plan.is_along_depth && plan.run > 1 && vectors.has_aligned_runs(2, plan.run))
      .read("vectors", vectors)
      .read("matrix", matrix);
  bind_output(launch, sums.parts(), 1);
  launch.set_indices("vector_strides", vectors.strides)
      .set_indices("matrix_strides", matrix.strides)
      .set_index("depth", depth)
      .set_index("split_depth", plan.split_depth)
      .set_index("teams", teams)
      .set_int("team_size", plan.team_size)
      .set_divisor("blocks", plan.blocks)
      .set_divisor("splits", plan.splits)
      .arithmetic(2 * out.view.count() * depth)
      .run_threads(teams * plan.team_size);
  sums.add_up();
}

}  // namespace

bool has_few_vectors(const Product& product) {
  return !product.a.patches && !product.b.patches && product.out.view.rank() == 3 &&
         std::min(product.out.rows(), product.out.columns()) <= kMostVectors;
}

void multiply_vectors(Device& device, const Product& product) {
  const Output& out = product.out;
  if (out.rows() <= out.columns()) {
    return multiply_rows(device, product.a.view, product.b.view, product.depth, out);
  }
  multiply_rows(device, product.b.view, product.a.view, product.depth, out.transposed());
}

}  // namespace pumice::ops
