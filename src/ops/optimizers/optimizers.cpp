#include "ops/optimizers/optimizers.h"

#include <array>
#include <cmath>

namespace pumice::ops {
namespace {

std::vector<UsedList> lists_of(const Step& step) {
  return {{&step.parameters, Use::kUpdate},
          {&step.gradients, step.gradient_scale ? Use::kUpdate : Use::kRead}};
}

// Binds the arguments of step.glsl.
Launch& bind_step(const Step& step, Launch& launch) {
  if (step.lr_on_device) launch.read("lr_on_device", *step.lr_on_device);
  if (step.gradient_scale) launch.read("gradient_scale", *step.gradient_scale);
  if (step.found_infinity) launch.read("found_infinity", *step.found_infinity);
  return launch.define("LR_IS_ON_DEVICE", step.lr_on_device.has_value())
      .define("IS_SCALED", step.gradient_scale.has_value())
      .define("MAY_SKIP", step.found_infinity.has_value())
      .define("MAXIMIZES", step.maximizes)
      .set_value("lr", step.lr)
      .set_value("weight_decay", step.weight_decay);
}

}  // namespace

void adam(Device& device, const Step& step, const Adam& state) {
  std::vector<UsedList> lists = lists_of(step);
  for (const List* list : {&state.exp_avgs, &state.exp_avg_sqs, &state.max_exp_avg_sqs}) {
    if (!list->empty()) lists.push_back({list, Use::kUpdate});
  }
  for_each_batch(device, "ops/optimizers/adam.comp", lists, [&](Batch& batch) {
    bind_step(step, batch.launch())
        .define("DECOUPLES_DECAY", state.decouples_decay)
        .bind_column("step_count", Use::kRead, batch.slice_of(state.step_counts))
        .set_value("beta1", state.beta1)
        .set_value("beta2", state.beta2)
        // Computed here in double, because from a float32 beta they would lose most of their
        // digits.
        .set_value("one_minus_beta1", 1 - state.beta1)
        .set_value("one_minus_beta2", 1 - state.beta2)
        .set_value("log_beta1", std::log(state.beta1))
        .set_value("log_beta2", std::log(state.beta2))
        .set_value("epsilon", state.epsilon);
    batch.run();
  });
}

void sgd(Device& device, const Step& step, const Sgd& state) {
  std::vector<UsedList> lists = lists_of(step);
  if (!state.momentum_buffers.empty()) {
    lists.push_back({&state.momentum_buffers, state.is_first_step ? Use::kWrite : Use::kUpdate});
  }
  for_each_batch(device, "ops/optimizers/sgd.comp", lists, [&](Batch& batch) {
    bind_step(step, batch.launch())
        .define("IS_NESTEROV", state.is_nesterov)
        .define("IS_FIRST_STEP", state.is_first_step)
        .set_value("momentum", state.momentum)
        .set_value("one_minus_dampening", 1 - state.dampening);
    batch.run();
  });
}

void unscale(Device& device, const List& gradients, const Array& inverse_scale,
             const Array& found_infinity) {
  const std::array lists{UsedList{&gradients, Use::kUpdate}};
  for_each_batch(device, "ops/optimizers/unscale.comp", lists, [&](Batch& batch) {
    batch.launch().read("inverse_scale", inverse_scale).write("found_infinity", found_infinity);
    batch.run();
  });
}

void update_scale(Device& device, const Array& scale, const Array& growth_tracker,
                  const Array& found_infinity, const ScaleSchedule& schedule) {
  Launch(device, "ops/optimizers/update_scale.comp")
      .threads(1)
      .update("scale", scale)
      .update("growth_tracker", growth_tracker)
      .read("found_infinity", found_infinity)
      .set_float("growth", static_cast<float>(schedule.growth))
      .set_float("backoff", static_cast<float>(schedule.backoff))
      .set_int("growth_interval", schedule.growth_interval)
      .run_groups(1);
}

}  // namespace pumice::ops
