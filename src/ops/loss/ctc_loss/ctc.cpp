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

// Binds what sample.glsl reads.
void bind_samples(Launch& launch, const Ctc& ctc, const View& samples) {
  launch.compute_in(ctc.log_probabilities.dtype)
      .read("log_probabilities", ctc.log_probabilities)
      .read("samples", samples)
      // Empty targets have no memory to bind, so `samples` stands in for them.
      .read("targets", ctc.targets.count() > 0 ? ctc.targets : samples)
      .set_indices("log_probabilities_strides", ctc.log_probabilities.strides)
      .set_index("label_stride", ctc.targets.strides.back())
      .set_index("classes", ctc.log_probabilities.sizes[2])
      .set_index("blank", ctc.blank);
}

// With `losses`, computes them and log alpha. Without, computes log beta, by running the same
// recursion from the last time step and state to the first.
void compute_alpha_or_beta(Device& device, const Ctc& ctc, const View& samples,
                           const View& alpha_beta, const View* losses) {
  const int64_t max_states = device.capabilities().shared_bytes / bytes_of(alpha_beta.dtype);
  if (alpha_beta.sizes[2] > max_states) {
    fail<Unsupported>("ctc_loss takes targets of at most ", (max_states - 1) / 2, " labels");
  }
  Launch launch(device, "ops/loss/ctc_loss/alpha_beta.comp");
  bind_samples(launch, ctc, samples);
  if (losses != nullptr) {
    launch.write("losses", *losses).set_index("losses_stride", losses->strides[0]);
  }
  launch.label("ctc_paths")
      .checks_indices()
      .define("MAX_STATES", max_states)
      .define("IS_BETA", losses == nullptr)
      .write("alpha_beta", alpha_beta)
      .set_indices("alpha_beta_strides", alpha_beta.strides)
      .arithmetic(alpha_beta.count() * kOperationsPerState)
      .run_groups(std::ssize(ctc.samples));
}

}  // namespace

void ctc_loss(Device& device, const Ctc& ctc, const View& losses, const View& log_alpha) {
  compute_alpha_or_beta(device, ctc, upload_samples(device, ctc).view(), log_alpha, &losses);
}

void ctc_loss_backward(Device& device, const Ctc& ctc, const View& losses, const View& log_alpha,
                       const View& losses_grad, bool zeroes_infinity, const View& out) {
  const Scratch samples = upload_samples(device, ctc);
  const Scratch log_beta(device, log_alpha.dtype, log_alpha.sizes);
  compute_alpha_or_beta(device, ctc, samples.view(), log_beta.view(), nullptr);

  Launch launch(device, "ops/loss/ctc_loss/gradient.comp");
  bind_samples(launch, ctc, samples.view());
  launch.label("ctc_gradient")
      .read("log_alpha", log_alpha)
      .read("log_beta", log_beta.view())
      .read("losses", losses)
      .read("losses_grad", losses_grad)
      .write("dst", out)
      .set_indices("log_alpha_strides", log_alpha.strides)
      .set_indices("log_beta_strides", log_beta.view().strides)
      .set_indices("dst_strides", out.strides)
      .set_index("losses_stride", losses.strides[0])
      .set_index("losses_grad_stride", losses_grad.strides[0])
      .set_int("zeroes_infinity", zeroes_infinity)
      .set_divisors("sizes", out.sizes.reversed())
      .set_index("count", out.count())
      .arithmetic(out.count() * log_alpha.sizes[2])
      .run_threads(out.count());
}

}  // namespace pumice::ops
