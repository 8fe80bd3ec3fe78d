#include "ops/optimizers/blockwise_adam.h"

#include <cmath>

#include "ops/blockwise/blocks.h"

namespace pumice::ops {
namespace {

constexpr int64_t kBlock = 256;
constexpr int64_t kTableSize = 256;

void check_moment(const Moment& moment, bool is_quantized, int64_t count) {
  expect(moment.scales.has_value() == is_quantized, "both moments must be quantized, or neither");
  check_flat(moment.values, "a moment", is_quantized ? DType::kUInt8 : DType::kFloat32, count);
  if (!moment.scales) return;
  check_flat(moment.scales->table, "a moment's table", DType::kFloat32, kTableSize);
  check_flat(moment.scales->absmax, "a moment's absmax", DType::kFloat32, divide_up(count, kBlock));
}

}  // namespace

void blockwise_adam(Device& device, const View& parameter, const View& gradient,
                    const BlockwiseAdam& adam) {
  const int64_t count = parameter.count();
  const bool is_quantized = adam.exp_avg.scales.has_value();
  check_flat_floats(parameter, "the parameter");
  check_flat(gradient, "the gradient", parameter.dtype, count);
  check_moment(adam.exp_avg, is_quantized, count);
  check_moment(adam.exp_avg_sq, is_quantized, count);
  if (adam.step < 1) fail("steps count from 1, not ", adam.step);

  Launch launch(device, "ops/optimizers/blockwise_adam.comp");
  if (adam.exp_avg.scales && adam.exp_avg_sq.scales) {
    launch.read("table1", adam.exp_avg.scales->table)
        .read("table2", adam.exp_avg_sq.scales->table)
        .update("absmax1", adam.exp_avg.scales->absmax)
        .update("absmax2", adam.exp_avg_sq.scales->absmax);
  }
  const auto steps = static_cast<double>(adam.step);
  launch.compute_in(DType::kFloat32)
      .define("IS_QUANTIZED", is_quantized)
      .update("parameter", parameter)
      .read("gradient", gradient)
      .update("moment1", adam.exp_avg.values)
      .update("moment2", adam.exp_avg_sq.values)
      .set_index("count", count)
      .set_value("gradient_scale", adam.gradient_scale)
      .set_value("beta1", adam.beta1)
      .set_value("beta2", adam.beta2)
      .set_value("one_minus_beta1", 1 - adam.beta1)
      .set_value("one_minus_beta2", 1 - adam.beta2)
      .set_value("epsilon", adam.epsilon)
      .set_value("decay", 1 - adam.lr * adam.weight_decay)
      .set_value("step_size", adam.lr / (1 - std::pow(adam.beta1, steps)))
      .set_value("rsqrt_bias_correction2", 1 / std::sqrt(1 - std::pow(adam.beta2, steps)));
  run_blocks(device, launch, divide_up(count, kBlock), kBlock);
}

}  // namespace pumice::ops
