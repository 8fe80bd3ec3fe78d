#include "ops/loss/ctc_loss/ctc.h"

#include "gpu/memory/transfer.h"

namespace pumice::ops {
namespace {

constexpr int64_t kSampleWords = sizeof(CtcSample) / sizeof(int64_t);
constexpr int64_t kOperationsPerState = 100;

Scratch upload_samples(Device& device, const Ctc& ctc) {
  Scratch samples(device, DType::kInt64, {std::ssize(ctc.samples), kSampleWords});
  gpu::upload(device, ctc.samples.data(), gpu::Array(samples.view()).range);
  return samples;
}

// See sample.glsl.
void bind_samples(Launch& launch, const Ctc& ctc, const View& samples) {
  launch.compute_in(ctc.log_probabilities.dtype)
      .read("log_probabilities", ctc.log_probabilities)
      .read("samples", samples)
      // Targets without a label have no memory to bind.
      .read("targets", ctc.targets.count() > 0 ? ctc.targets : samples)
      .set_indices("log_probabilities_strides", ctc.log_probabilities.strides)
      .set_index("label_stride", ctc.targets.strides.back())
      .set_index("classes", ctc.log_probabilities.sizes[2])
      .set_index("blank", ctc.blank);
}

// Without `losses`, it goes from the last step and state to the first.
void sum_paths(Device& device, const Ctc& ctc, const View& samples, const View& paths,
               const View* losses) {
  const int64_t most_states = device.capabilities().shared_bytes / bytes_of(paths.dtype);
  if (paths.sizes[2] > most_states) {
    fail<Unsupported>("ctc_loss takes targets of at most ", (most_states - 1) / 2, " labels");
  }
  Launch launch(device, "ops/loss/ctc_loss/alpha_beta.comp");
  bind_samples(launch, ctc, samples);
  if (losses != nullptr) {
    launch.write("losses", *losses).set_index("losses_stride", losses->strides[0]);
  }
  launch.label("ctc_paths")
      .checks_indices()
      .define("MAX_STATES", most_states)
      .define("IS_REVERSED", losses == nullptr)
      .write("paths", paths)
      .set_indices("paths_strides", paths.strides)
      .arithmetic(paths.count() * kOperationsPerState)
      .run_groups(std::ssize(ctc.samples));
}

}  // namespace

void ctc_loss(Device& device, const Ctc& ctc, const View& losses, const View& paths) {
  sum_paths(device, ctc, upload_samples(device, ctc).view(), paths, &losses);
}

void ctc_loss_backward(Device& device, const Ctc& ctc, const View& losses, const View& paths,
                       const View& losses_grad, bool zeroes_infinity, const View& out) {
  const Scratch samples = upload_samples(device, ctc);
  const Scratch onward(device, paths.dtype, paths.sizes);
  sum_paths(device, ctc, samples.view(), onward.view(), nullptr);

  Launch launch(device, "ops/loss/ctc_loss/gradient.comp");
  bind_samples(launch, ctc, samples.view());
  launch.label("ctc_gradient")
      .read("paths", paths)
      .read("onward", onward.view())
      .read("losses", losses)
      .read("losses_grad", losses_grad)
      .write("dst", out)
      .set_indices("paths_strides", paths.strides)
      .set_indices("onward_strides", onward.view().strides)
      .set_indices("dst_strides", out.strides)
      .set_index("losses_stride", losses.strides[0])
      .set_index("losses_grad_stride", losses_grad.strides[0])
      .set_int("zeroes_infinity", zeroes_infinity)
      .set_divisors("sizes", out.sizes.reversed())
      .set_index("count", out.count())
      .arithmetic(out.count() * paths.sizes[2])
      .run_threads(out.count());
}

}  // namespace pumice::ops
