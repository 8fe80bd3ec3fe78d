#include "ops/normalization/softmax/softmax.h"

#include <cmath>

#include "ops/core/row_mapping/rows.h"
#include "ops/reduction/reduce/reduce.h"

namespace pumice::ops {
namespace {

// Rows of this many tiles are worth splitting, at the cost of a second dispatch, if they are too
// few to fill the device.
constexpr int64_t kMinTilesToSplit = 4;

// A state's `value` is the running max, and its `m2` the running sum.
constexpr Reduction kStatistics{
    .name = "softmax_statistics",
    .domain = Reduction::Domain::kReal,
    .accumulator = {"State(T_LOWEST, 0, 0)", "online_softmax_combine(a, State(x, 0, 1))",
                    "online_softmax_combine(a, b)", Accumulator::Fields::kMoments},
    .finish = "a.value",
    .second = gpu::Name("math_isinf(a.value) ? T(NAN) : math_log(a.m2)")};

// `views` are the inputs and then the output. `bind` adds the inputs to a launch.
template <class Bind>
void run(Device& device, gpu::Name shader, SoftmaxKind kind, std::span<const View> views, int dim,
         Bind bind) {
  const View& out = views.back();
  const DType dtype = computed_as(out.dtype);
  for (const View& view : views) {
    if (!is_float(dtype) || computed_as(view.dtype) != dtype) {
      fail<Unsupported>("softmax has no kernel from ", name_of(view.dtype), " to ",
                        name_of(out.dtype));
    }
  }
  if (out.count() == 0) return;

  const auto inputs = static_cast<int>(views.size() - 1);
  const Rows rows(views, {}, DimSet().set(dim), Rows::Vectorize::kAlong);
  Teams teams = rows.caching_teams(device, inputs * registers_of(dtype));
  if (const int64_t tiles = rows.tiles_per_row(teams); tiles >= kMinTilesToSplit) {
    teams.splits = std::min(tiles, rows.splits_to_fill(device, teams));
  }

  const auto run_pass = [&](const View* written_partials, const View* read_partials) {
    Launch launch(device, shader);
    launch.use_subgroups(teams.lanes)
        .compute_in(dtype)
        .define("ROW_IS_ONE_TILE", rows.tiles_per_row(teams) == 1)
        .define("IS_LOG", kind == SoftmaxKind::kLog)
        .define("USES_BUILTIN_EXP", bytes_of(out.dtype) < 4)
        .define("WRITES_PARTIALS", written_partials != nullptr)
        .define("READS_PARTIALS", read_partials != nullptr);
    bind(launch, rows);
    if (read_partials != nullptr) launch.read("partials", *read_partials);
    if (written_partials != nullptr) {
      launch.write("partials", *written_partials);
    } else {
      rows.set_strides(launch.write("dst", out).allow_fusion(), STRIDES_OF(dst), inputs);
    }
    rows.run(launch, teams);
  };
  if (teams.splits == 1) return run_pass(nullptr, nullptr);
  // A split's partial result is two numbers at most: its max and its sum.
  const Scratch partials(device, dtype, {rows.kept().count(), teams.splits, 2});
  run_pass(&partials.view(), nullptr);
  run_pass(nullptr, &partials.view());
}

}  // namespace

void softmax(Device& device, SoftmaxKind kind, const View& input, int dim, const View& out) {
  run(device, "ops/normalization/softmax/softmax.comp", kind, std::array{input, out}, dim,
      [&](Launch& launch, const Rows& rows) {
        launch.read("src", input)
            .allow_fusion()
            .set_float("masked_row", kind == SoftmaxKind::kSafe ? 0 : NAN);
        rows.set_strides(launch, STRIDES_OF(src), 0);
      });
}

void softmax_statistics(Device& device, const View& input, int dim, const View& row_max,
                        const View& log_row_sum) {
  reduce(device, kStatistics, input.dtype, input, DimSet().set(dim), {row_max, log_row_sum});
}

void softmax_backward(Device& device, SoftmaxKind kind, const View& gradient, const View& result,
                      int dim, const View& out) {
  run(device, "ops/normalization/softmax/softmax_backward.comp", kind,
      std::array{result, gradient, out}, dim, [&](Launch& launch, const Rows& rows) {
        rows.set_strides(launch.read("result", result), STRIDES_OF(result), 0);
        rows.set_strides(launch.read("gradient", gradient).allow_fusion(), STRIDES_OF(gradient), 1);
      });
}

}  // namespace pumice::ops
