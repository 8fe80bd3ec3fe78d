#include "ops/sparse/products.h"

#include "gpu/base/arithmetic.h"
#include "ops/elementwise/elementwise.h"
#include "ops/sparse/indices.h"

namespace pumice::ops {
namespace {

// The loads that a thread keeps in flight.
constexpr int64_t kSteps = 4;

// So many neighbouring threads read neighbouring memory.
constexpr int64_t kCoalescedThreads = 32;
constexpr int64_t kThreadsPerComputeUnit = 1024;

// These bound the partial results' memory, and the steps that the longest row takes.
constexpr int64_t kMinPieceEntries = 256;
constexpr int64_t kMaxPieces = 16384;

int64_t vector_width(std::initializer_list<View> matrices) {
  const int64_t width =
      std::min<int64_t>(4, max_vector_width(computed_as(matrices.begin()->dtype)));
  const auto fits = [&](const View& matrix) { return matrix.has_whole_vectors(1, width); };
  return std::ranges::all_of(matrices, fits) ? width : 1;
}

// How many threads share each of `sums` sums of about `terms` terms. `lanes` neighbouring sums
// already read neighbouring memory, so a larger team only serves to fill the device.
int64_t team_size(const Device& device, const Launch& launch, int64_t sums, int64_t terms,
                  int64_t lanes) {
  const int64_t to_fill = device.capabilities().compute_units * kThreadsPerComputeUnit / sums;
  const int64_t wanted = std::min(std::max(kCoalescedThreads / lanes, to_fill), terms / kSteps);
  return power_of_two_within(std::clamp<int64_t>(wanted, 1, launch.threads() / lanes));
}

void check_operands(const CsrMatrix& sparse, const View& dense, const View& out) {
  expect(dense.rank() == 2 && out.sizes == Dims{sparse.offsets.count() - 1, dense.sizes[1]},
         "a sparse matrix needs one more offset than it has rows");
  expect(!sparse.values ||
             (sparse.values->sizes == sparse.columns.sizes && sparse.values->dtype == dense.dtype),
         "a sparse matrix needs a value for each index, of the dense matrix's dtype");
  expect(dense.sizes[0] > 0 || sparse.columns.count() == 0,
         "a sparse tensor's index is out of bounds for size 0");
}

// The entries are cut into pieces of one length. A first dispatch reduces each piece that lies
// within one row, so the team of a long row reads one partial result in that piece's place.
void reduce_rows(Device& device, const CsrMatrix& sparse, const View& dense, Combine combine,
                 const View& out, const std::optional<View>& winners) {
  const int64_t entries = sparse.columns.count();
  const int64_t rows = out.sizes[0];
  const int64_t columns = out.sizes[1];
  const int64_t piece_entries = std::max(kMinPieceEntries, divide_up(entries, kMaxPieces));
  const int64_t pieces = entries / piece_entries;
  const Dims partial_sizes{std::max<int64_t>(pieces, 1), columns};
  const Scratch partials(device, computed_as(dense.dtype), partial_sizes);
  std::optional<Scratch> partial_winners;
  if (winners) partial_winners.emplace(device, winners->dtype, partial_sizes);

  const int64_t width = vector_width({dense, out});
  const int64_t lanes = std::min(power_of_two_from(columns / width), kCoalescedThreads);
  const int64_t blocks = divide_up(columns / width, lanes);
  const auto run = [&](bool takes_pieces, int64_t units, int64_t unit_entries) {
    Launch launch(device, "ops/sparse/spmm.comp");
    launch.allow_complex()
        .may_report(kBadSparseIndex)
        .compute_in(dense.dtype)
        .define("TAKES_PIECES", takes_pieces)
        .define("COMBINE", static_cast<int64_t>(combine))
        .define("HAS_VALUES", sparse.values.has_value())
        .define("VECTOR_WIDTH", width)
        .define("STEPS", kSteps);
    if (sparse.values) launch.read("values", *sparse.values);
    if (takes_pieces) {
      launch.label("spmm_pieces").write("dst", partials.view());
      if (winners) launch.write("winners", partial_winners->view());
    } else {
      launch.write("dst", out).read("partials", partials.view());
      if (winners)
        launch.write("winners", *winners).read("partial_winners", partial_winners->view());
    }
    const int64_t team = team_size(device, launch, units * blocks * lanes, unit_entries, lanes);
    const int64_t threads = units * blocks * team * lanes;
    launch.read("offsets", sparse.offsets)
        .read("indices", sparse.columns)
        .read("dense", dense)
        .set_index("rows", rows)
        .set_index("columns", columns)
        .set_index("depth", dense.sizes[0])
        .set_index("entries", entries)
        .set_divisor("piece_entries", piece_entries)
        .set_divisor("lanes", lanes)
        .set_divisor("team", team)
        .set_divisor("blocks", blocks)
        .set_index("count", threads)
        .arithmetic(2 * entries * columns)
        .run_threads(threads);
  };
  if (pieces > 0) run(/*takes_pieces=*/true, pieces, piece_entries);
  run(/*takes_pieces=*/false, rows, entries / rows);
}

}  // namespace

void spmm(Device& device, const CsrMatrix& sparse, const View& dense, const View& out) {
  check_operands(sparse, dense, out);
  if (out.count() == 0 || sparse.columns.count() == 0) return fill(device, out, 0);
  reduce_rows(device, sparse, dense, Combine::kSum, out, std::nullopt);
}

void spmm_extremum(Device& device, const CsrMatrix& sparse, const View& dense, Combine combine,
                   const View& out, const View& winners) {
  check_operands(sparse, dense, out);
  if (out.count() > 0 && sparse.columns.count() > 0) {
    return reduce_rows(device, sparse, dense, combine, out, winners);
  }
  fill(device, out, 0);
  fill(device, winners, 0);
}

void sddmm(Device& device, const View& rows, const View& columns, const View& a, const View& b,
           const View& out) {
  expect(a.rank() == 2 && b.rank() == 2 && a.sizes[1] == b.sizes[1] && a.dtype == b.dtype,
         "a sampled product needs two matrices of one width and one dtype");
  expect(rows.sizes == out.sizes && columns.sizes == out.sizes,
         "a sampled product needs a row and a column for each result");
  if (out.count() == 0 || a.count() == 0 || b.count() == 0) return fill(device, out, 0);
  const int64_t width = vector_width({a, b});
  Launch launch(device, "ops/sparse/sddmm.comp");
  const int64_t team = team_size(device, launch, out.count(), a.sizes[1] / width, 1);
  launch.allow_complex()
      .may_report(kBadSparseIndex)
      .compute_in(a.dtype)
      .define("VECTOR_WIDTH", width)
      .define("STEPS", kSteps)
      .read("a", a)
      .read("b", b)
      .read("rows", rows)
      .read("columns", columns)
      .write("dst", out)
      .set_index("a_rows", a.sizes[0])
      .set_index("b_rows", b.sizes[0])
      .set_index("depth", a.sizes[1])
      .set_divisor("team", team)
      .set_index("count", out.count() * team)
      .arithmetic(2 * out.count() * a.sizes[1])
      .run_threads(out.count() * team);
}

}  // namespace pumice::ops
