#include "ops/random/multinomial.h"

#include "ops/core/assertion/assertion.h"
#include "ops/core/row_mapping/rows.h"
#include "ops/random/parametric.h"
#include "ops/reduction/scan/scan.h"
#include "ops/sorting/sort/sort.h"

namespace pumice::ops {
namespace {

constexpr gpu::Name kBadWeight = "probability tensor contains either `inf`, `nan` or element < 0";
constexpr gpu::Name kNoWeight = "invalid multinomial distribution (sum of probabilities <= 0)";

constexpr int64_t kMaxCategories = int64_t{1} << 24;
constexpr int64_t kCoalescedBytes = 128;
constexpr int64_t kOperationsPerEntrant = 200;

void require_weights(Device& device, const View& weights) {
  assert_each(device, weights, "x >= 0 && !isinf(x)", kBadWeight);
}

// `row_summary` has an element for each row, which is zero only if all of the row's weights are.
void require_some_weight(Device& device, const View& row_summary) {
  assert_each(device, row_summary, "x > 0", kNoWeight);
}

void draw_with_replacement(Device& device, PhiloxState philox_state, const View& weights,
                           const View& out) {
  const int64_t categories = weights.sizes[1];
  const DType dtype = computed_as(weights.dtype);
  require_weights(device, weights);
  const Scratch cdf(device, dtype, weights.sizes);
  const Scratch uniforms(device, dtype, out.sizes);
  scan(device, kCumsum, weights, 1, cdf.view());
  uniform(device, philox_state, 0, 1, uniforms.view());
  require_some_weight(device, cdf.view().selected(1, categories - 1));
  Launch(device, "ops/random/multinomial.comp")
      .label("categories")
      .read("weights", weights)
      .read("cdf", cdf.view())
      .read("uniforms", uniforms.view())
      .write("dst", out)
      .set_indices("weights_strides", weights.strides)
      .set_indices("dst_strides", out.strides)
      .set_index("categories", categories)
      .set_divisor("samples", out.sizes[1])
      .set_index("count", out.count())
      .run_threads(out.count());
}

// An exponential race, which is equivalent to the Gumbel top-k trick: the indices of the largest
// values of weight / Exp(1) are a sample without replacement.
void draw_without_replacement(Device& device, PhiloxState philox_state, const View& weights,
                              const View& out) {
  const DType dtype = computed_as(weights.dtype);
  require_weights(device, weights);
  const Scratch race_keys(device, dtype, weights.sizes);
  const Scratch top_keys(device, dtype, out.sizes);
  exponential_race(device, philox_state, weights, race_keys.view());
  sort(device, race_keys.view(), 1, Direction::kDescending, top_keys.view(), out);
  require_some_weight(device, top_keys.view().selected(1, 0));
}

// The same race, of which only the winner is wanted. It needs no sort, and checks as it goes.
void draw_one(Device& device, PhiloxState philox_state, const View& weights, const View& out) {
  const DType dtype = computed_as(weights.dtype);
  const auto rows_of = [](const View& view) {
    return Rows({&view, 1}, {}, DimSet().set(1), Rows::Vectorize::kNone, LoopNest::Order::kLogical);
  };
  const ThreadTile tile{1, registers_of(dtype)};
  const Rows rows = rows_of(weights);
  Teams teams = rows.covering_teams(device, tile, kCoalescedBytes);
  teams.splits = std::min(rows.tiles_per_row(teams), rows.splits_to_fill(device, teams));
  const Scratch keys(device, dtype, {weights.sizes[0], teams.splits});
  const Scratch categories(device, DType::kUInt32, keys.view().sizes);

  Launch first_pass(device, "ops/random/race.comp");
  first_pass.use_subgroups(teams.lanes)
      .compute_in(dtype)
      .define("IS_FIRST", true)
      .may_report(kBadWeight)
      .read("weights", weights)
      .write("keys", keys.view())
      .write("categories", categories.view())
      .set_philox(philox_state.seed, philox_state.offset)
      .set_indices("strides", weights.strides)
      .arithmetic(weights.count() * kOperationsPerEntrant);
  rows.run(first_pass, teams);

  const Rows leaders = rows_of(keys.view());
  const Teams judges = leaders.covering_teams(device, tile, kCoalescedBytes);
  Launch last_pass(device, "ops/random/race.comp");
  last_pass.label("winner")
      .use_subgroups(judges.lanes)
      .compute_in(dtype)
      .define("IS_FIRST", false)
      .may_report(kNoWeight)
      .read("keys", keys.view())
      .read("categories", categories.view())
      .write("dst", out)
      .set_index("dst_stride", out.strides[0]);
  leaders.run(last_pass, judges);
}

}  // namespace

void randperm(Device& device, PhiloxState philox_state, const View& out) {
  // Equal keys would keep their order, but among 64-bit ones they are too rare to matter.
  const Scratch keys(device, DType::kInt64, out.sizes);
  const Scratch sorted(device, DType::kInt64, out.sizes);
  random_integers(device, philox_state, 0, 0, keys.view());
  sort(device, keys.view(), 0, Direction::kAscending, sorted.view(), out);
}

void multinomial(Device& device, PhiloxState philox_state, const View& weights, bool replaces,
                 const View& out) {
  expect(weights.rank() == 2 && is_float(weights.dtype) && out.rank() == 2 &&
             out.sizes[0] == weights.sizes[0],
         "multinomial takes one or two dimensions of floating-point weights");
  if (out.count() == 0) return;
  const int64_t samples = out.sizes[1];
  expect(weights.sizes[1] >= (replaces ? 1 : samples), "multinomial has too few categories");
  expect(weights.sizes[1] <= kMaxCategories, "number of categories cannot exceed 2^24");
  if (samples == 1) return draw_one(device, philox_state, weights, out);
  (replaces ? draw_with_replacement : draw_without_replacement)(device, philox_state, weights, out);
}

}  // namespace pumice::ops
