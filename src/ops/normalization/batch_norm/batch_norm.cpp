#include "ops/normalization/batch_norm/batch_norm.h"

#include "ops/normalization/affine.h"
#include "ops/normalization/batch_norm/channels_last.h"
#include "ops/normalization/gradient_sums.h"
#include "ops/reduction/reduce/reduce.h"

namespace pumice::ops {
namespace {

constexpr int kChannelDim = 1;
constexpr DimSet kAllButChannels(~(uint64_t{1} << kChannelDim));

enum class Mode : uint8_t { kInference, kTraining };

void normalise(Device& device, Mode mode, const Norm& norm, const View& input,
               const ChannelStatistics& statistics, const View& out) {
  if (out.count() == 0) return;
  const Rows rows(std::array{input, out}, {}, kAllButChannels, Rows::Vectorize::kAlongOrAcross);
  Launch launch(device, "ops/normalization/batch_norm/batch_norm.comp");
  launch.compute_in(input.dtype)
      .define("IS_TRAINING", mode == Mode::kTraining)
      .set_value("epsilon", norm.epsilon);
  read_1d(launch, NAMES_1D(mean), statistics.mean);
  read_1d(launch, NAMES_1D(variance), statistics.variance);
  read_1d(launch, NAMES_1D(weight), norm.weight);
  read_1d(launch, NAMES_1D(bias), norm.bias);
  run_affine(device, launch, rows, input, out);
}

void run_for_channels(Launch& launch, int64_t channels,
                      const std::optional<ChannelPartials>& partials) {
  launch.set_index("channels", channels);
  if (partials) return partials->merge_in(launch);
  launch.run_threads(channels);
}

// Finds `batch`, and from that `stats`.
void find_stats(Device& device, const Norm& norm, const View& input, const ChannelStatistics& batch,
                const BatchNormTrainingStats& stats) {
  static const Reduction& variance = reduction("var");
  const auto samples = static_cast<double>(only_dims(input, kAllButChannels).count());
  Launch launch(device, "ops/normalization/batch_norm/batch_norm_update_stats.comp");
  launch.label("batch_norm_records");
  launch.compute_in(batch.mean.dtype).define("IS_TRAINING", 1);
  std::optional<ChannelPartials> partials;
  if (ChannelPartials::suits(input)) {
    partials.emplace(device, input);
    launch.write("mean", batch.mean).write("variance", batch.variance);
  } else {
    reduce(device, variance, input.dtype, input, kAllButChannels, {batch.variance, batch.mean});
    launch.read("mean", batch.mean).read("variance", batch.variance);
  }
  write_1d(launch, NAMES_1D(saved_mean), stats.saved_mean);
  write_1d(launch, NAMES_1D(saved_invstd), stats.saved_invstd);
  if (stats.running) {
    const ChannelStatistics& previous = stats.previous ? *stats.previous : *stats.running;
    read_1d(launch, NAMES_1D(previous_mean), previous.mean);
    read_1d(launch, NAMES_1D(previous_variance), previous.variance);
    write_1d(launch, NAMES_1D(running_mean), stats.running->mean);
    write_1d(launch, NAMES_1D(running_variance), stats.running->variance);
    launch.set_value("momentum", stats.momentum)
        .set_value("retention", 1 - stats.momentum)
        .set_value("bessel_correction", samples / (samples - 1));
  }
  run_for_channels(launch.set_value("epsilon", norm.epsilon), batch.mean.count(), partials);
}

// `invstd_or_variance` is the saved invstd in training, and otherwise the variance.
void backward(Device& device, Mode mode, const Norm& norm, const View& input, const View& gradient,
              const View& mean, const View& invstd_or_variance, const NormGradients& out) {
  const int64_t channels = input.sizes[kChannelDim];
  const bool is_training = mode == Mode::kTraining;
  const Scratch sums(device, computed_as(input.dtype), {2, channels});
  const Scratch coefficients(device, computed_as(input.dtype), {channels, kCoefficients});

  Launch launch(device, "ops/normalization/batch_norm/batch_norm_backward.comp");
  launch.compute_in(input.dtype).define("IS_TRAINING", is_training);
  const bool needs_sums = is_training || out.weight || out.bias;
  std::optional<ChannelPartials> partials;
  if (needs_sums && ChannelPartials::suits(input) && ChannelPartials::suits(gradient)) {
    partials.emplace(device, input, gradient, mean);
  } else if (needs_sums) {
    sum_gradients(device, input, gradient, kAllButChannels, {.centre = mean},
                  {sums.view().selected(0, 0), sums.view().selected(0, 1)});
    launch.read("sums", sums.view());
  }
  read_1d(launch, NAMES_1D(mean), mean);
  read_1d(launch, NAMES_1D(invstd_or_variance), invstd_or_variance);
  read_1d(launch, NAMES_1D(weight), norm.weight);
  write_1d(launch, NAMES_1D(weight_gradient), out.weight);
  write_1d(launch, NAMES_1D(bias_gradient), out.bias);
  launch.write("coefficients", coefficients.view())
      .set_value("epsilon", norm.epsilon)
      .set_value("samples", only_dims(input, kAllButChannels).count());
  run_for_channels(launch, channels, partials);

  if (!out.input) return;
  if (is_training) {
    apply_coefficients(device, coefficients.view(), kAllButChannels, input, gradient, *out.input);
  } else {
    apply_coefficients(device, coefficients.view(), kAllButChannels, gradient, {}, *out.input);
  }
}

}  // namespace

void batch_norm(Device& device, const Norm& norm, const View& input,
                const ChannelStatistics& statistics, const View& out) {
  normalise(device, Mode::kInference, norm, input, statistics, out);
}

void batch_norm_training(Device& device, const Norm& norm, const View& input,
                         const BatchNormTrainingStats& stats, const View& out) {
  // The saved statistics may be 16-bit, which is too coarse to normalise by.
  const Scratch moments(device, computed_as(input.dtype), {2, input.sizes[kChannelDim]});
  const ChannelStatistics batch{moments.view().selected(0, 0), moments.view().selected(0, 1)};
  find_stats(device, norm, input, batch, stats);
  normalise(device, Mode::kTraining, norm, input, batch, out);
}

void batch_norm_backward(Device& device, const Norm& norm, const View& input, const View& gradient,
                         const ChannelStatistics& statistics, const NormGradients& out) {
  backward(device, Mode::kInference, norm, input, gradient, statistics.mean, statistics.variance,
           out);
}

void batch_norm_training_backward(Device& device, const Norm& norm, const View& input,
                                  const View& gradient, const View& saved_mean,
                                  const View& saved_invstd, const NormGradients& out) {
  backward(device, Mode::kTraining, norm, input, gradient, saved_mean, saved_invstd, out);
}

}  // namespace pumice::ops
