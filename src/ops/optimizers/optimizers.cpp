#include "ops/optimizers/optimizers.h"

#include <array>
#include <cmath>

namespace pumice::ops {
namespace {

std::vector<UsedList> lists_of(const Step& step) {
  return {{&step.parameters, Use::kUpdate},
          {&step.gradients, step.gradient_scale ? Use::kUpdate : Use::kRead}};
}

// The arguments of step.glsl.
Launch& describe(const Step& step, Launch& launch) {
  if (step.rate_on_device) launch.read("rate_on_device", *step.rate_on_device);
  if (step.gradient_scale) launch.read("gradient_scale", *step.gradient_scale);
  if (step.found_infinity) launch.read("found_infinity", *step.found_infinity);
  return launch.define("RATE_IS_ON_DEVICE", step.rate_on_device.has_value())
      .define("IS_SCALED", step.gradient_scale.has_value())
      .define("MAY_SKIP", step.found_infinity.has_value())
      .define("MAXIMIZES", step.maximizes)
      .set_value("rate", step.rate)
      .set_value("weight_decay", step.weight_decay);
}

}  // namespace

void adam(Device& device, const Step& step, const Adam& state) {
  std::vector<UsedList> lists = lists_of(step);
  for (const List* list : {&state.means, &state.squares, &state.largest_squares}) {
    if (!list->empty()) lists.push_back({list, Use::kUpdate});
  }
  for_each_batch(device, "ops/optimizers/adam.comp", lists, [&](Batch& batch) {
    describe(step, batch.launch())
        .define("DECOUPLES_DECAY", state.decouples_decay)
        .bind_column("step_count", Use::kRead, batch.part_of(state.step_counts))
        .set_value("beta1", state.beta1)
        .set_value("beta2", state.beta2)
        // These would lose most of their digits if worked out from a beta in float32.
        .set_value("rest1", 1 - state.beta1)
        .set_value("rest2", 1 - state.beta2)
        .set_value("log_beta1", std::log(state.beta1))
        .set_value("log_beta2", std::log(state.beta2))
        .set_value("epsilon", state.epsilon);
    batch.run();
  });
}

void sgd(Device& device, const Step& step, const Sgd& state) {
  std::vector<UsedList> lists = lists_of(step);
  if (!state.velocities.empty()) {
    lists.push_back({&state.velocities, state.is_first_step ? Use::kWrite : Use::kUpdate});
  }
  for_each_batch(device, "ops/optimizers/sgd.comp", lists, [&](Batch& batch) {
    describe(step, batch.launch())
        .define("IS_NESTEROV", state.is_nesterov)
        .define("IS_FIRST_STEP", state.is_first_step)
        .set_value("momentum", state.momentum)
        .set_value("undamped", 1 - state.dampening);
    batch.run();
  });
}

void unscale(Device& device, const List& gradients, const Array& factor,
             const Array& found_infinity) {
  const std::array lists{UsedList{&gradients, Use::kUpdate}};
  for_each_batch(device, "ops/optimizers/unscale.comp", lists, [&](Batch& batch) {
    batch.launch().read("factor", factor).write("found_infinity", found_infinity);
    batch.run();
  });
}

void update_scale(Device& device, const Array& scale, const Array& streak,
                  const Array& found_infinity, const ScaleSchedule& schedule) {
  Launch(device, "ops/optimizers/update_scale.comp")
      .threads(1)
      .update("scale", scale)
      .update("streak", streak)
      .read("found_infinity", found_infinity)
      .set_float("growth", static_cast<float>(schedule.growth))
      .set_float("backoff", static_cast<float>(schedule.backoff))
      .set_int("growth_interval", schedule.growth_interval)
      .run_groups(1);
}

}  // namespace pumice::ops
