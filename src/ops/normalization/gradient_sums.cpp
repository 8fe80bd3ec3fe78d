#include "ops/normalization/gradient_sums.h"

#include "ops/normalization/norm.h"
#include "ops/reduction/reduce/reduce.h"

namespace pumice::ops {
namespace {

// The loads of each input that a thread keeps in flight: of runs, and of one element.
constexpr int64_t kWideSteps = 2;
constexpr int64_t kNarrowSteps = 8;

// Across rows, a workgroup reads pieces of at least this size.
constexpr int64_t kCoalescedBytes = 256;

}  // namespace

void sum_gradients(Device& device, const View& input, const View& gradient, DimSet dims,
                   const Standardisation& standardisation, const GradientSums& sums) {
  static const Reduction& sum = reduction("sum");
  Dims sizes = only_dims(input, ~dims).sizes;
  if (sizes.product() == 0 || (!sums.plain && !sums.weighted)) return;

  const View numbering = View::contiguous({}, input.dtype, sizes);
  const Rows rows(std::array{input, gradient}, {&numbering, 1}, dims,
                  Rows::Vectorize::kAlongOrAcross);
  const int64_t steps = rows.vector_width() > 1 ? kWideSteps : kNarrowSteps;
  const Teams teams = rows.gathering_teams(device, steps, kCoalescedBytes);
  sizes.insert(0, teams.slices);
  sizes.insert(0, 2);
  const Scratch partials(device, computed_as(input.dtype), sizes);

  Launch launch(device, "ops/normalization/gradient_sums.comp");
  launch.use_subgroups()
      .compute_in(input.dtype)
      .define("ALONG_SUMMED", standardisation.along == Standardisation::Along::kSummed)
      .write("partials", partials.view())
      .set_indices("partials_kept_strides", rows.kept().strides(2));
  rows.set_strides(launch.read("src", input), STRIDES_OF(src), 0);
  rows.set_strides(launch.read("gradient", gradient), STRIDES_OF(gradient), 1);
  read_vector(launch, VECTOR(centre), standardisation.centre);
  read_vector(launch, VECTOR(scale), standardisation.scale);
  rows.run(device, launch, teams);

  const auto join_slices = [&](int64_t which, const View& out) {
    const View slices = partials.view().selected(0, which);
    reduce(device, sum, slices.dtype, slices, DimSet().set(0), {out});
  };
  if (sums.plain) join_slices(0, *sums.plain);
  if (sums.weighted) join_slices(1, *sums.weighted);
}

}  // namespace pumice::ops
