// The gradient, and the forward pass of what slabs.h does not take. Each pass over the input works
// a channel at a time, so that its accesses are as wide with channels innermost as without,
// whatever the size of a group. A small dispatch joins the channels.
#include "ops/normalization/group_norm/group_norm.h"

#include "ops/normalization/affine.h"
#include "ops/normalization/gradient_sums.h"
#include "ops/normalization/group_norm/slabs.h"
#include "ops/reduction/reduce/reduce.h"

namespace pumice::ops {
namespace {

constexpr DimSet kPlane(~uint64_t{3});

// Scratch for each channel of each sample. A pair is the mean and variance in the forward pass, and
// sum(dy) and sum(dy * x) in the backward pass.
struct ChannelTables {
  ChannelTables(Device& device, const View& input)
      : pairs(device, computed_as(input.dtype), {2, input.sizes[0], input.sizes[1]}),
        coefficients(device, computed_as(input.dtype),
                     {input.sizes[0], input.sizes[1], kCoefficients}) {}

  View first() const { return pairs.view().selected(0, 0); }
  View second() const { return pairs.view().selected(0, 1); }

  Scratch pairs;
  Scratch coefficients;
};

// Queues a shader that includes group_norm.glsl.
void run_on_groups(Device& device, Launch& launch, const ChannelTables& tables, int64_t groups,
                   const std::optional<View>& weight) {
  const View table = tables.first();
  if (table.count() == 0) return;
  const View grouped =
      View::contiguous(table.data, table.dtype, {table.sizes[0] * groups, table.sizes[1] / groups});
  const Rows rows({&grouped, 1}, {}, DimSet().set(1), Rows::Vectorize::kNone);
  read_1d(launch, NAMES_1D(weight), weight);
  const Teams teams =
      rows.covering_teams(device, {.steps = 1, .element_registers = 2 * registers_of(table.dtype)},
                          /*coalesced_bytes=*/0);
  launch.use_subgroups(teams.lanes)
      .read("firsts", table)
      .read("seconds", tables.second())
      .write("coefficients", tables.coefficients.view())
      .set_divisor("groups", groups);
  rows.run(launch, teams);
}

}  // namespace

void group_norm(Device& device, const Norm& norm, int64_t groups, const View& input,
                const GroupStatistics& saved, const View& out) {
  if (try_group_norm_by_slabs(device, norm, groups, input, saved, out)) return;
  static const Reduction& variance = reduction("var");
  const ChannelTables tables(device, input);
  reduce(device, variance, input.dtype, input, kPlane, {tables.second(), tables.first()});

  Launch launch(device, "ops/normalization/group_norm/group_norm.comp");
  launch.compute_in(input.dtype).set_value("epsilon", norm.epsilon);
  read_1d(launch, NAMES_1D(bias), norm.bias);
  write_1d(launch, NAMES_1D(means), saved.mean);
  write_1d(launch, NAMES_1D(invstds), saved.invstd);
  run_on_groups(device, launch, tables, groups, norm.weight);

  apply_coefficients(device, tables.coefficients.view(), kPlane, input, {}, out);
}

void group_norm_backward(Device& device, const std::optional<View>& weight, int64_t groups,
                         const View& input, const View& gradient, const GroupStatistics& saved,
                         const NormGradients& out) {
  static const Reduction& sum = reduction("sum");
  const ChannelTables tables(device, input);
  sum_gradients(device, input, gradient, kPlane, {}, {tables.first(), tables.second()});

  const DType dtype = computed_as(input.dtype);
  const Scratch weight_terms(device, dtype, tables.first().sizes);
  Launch launch(device, "ops/normalization/group_norm/group_norm_backward.comp");
  launch.compute_in(input.dtype)
      .write("weight_terms", weight_terms.view())
      .set_value("group_elements", only_dims(input, DimSet().set().reset(0)).count() / groups);
  read_1d(launch, NAMES_1D(means), saved.mean);
  read_1d(launch, NAMES_1D(invstds), saved.invstd);
  run_on_groups(device, launch, tables, groups, weight);

  const DimSet samples = DimSet().set(0);
  if (out.weight) reduce(device, sum, dtype, weight_terms.view(), samples, {*out.weight});
  if (out.bias) reduce(device, sum, dtype, tables.first(), samples, {*out.bias});
  if (out.input) {
    apply_coefficients(device, tables.coefficients.view(), kPlane, input, gradient, *out.input);
  }
}

}  // namespace pumice::ops
