#include "ops/norm/batch_norm.h"

#include "ops/reduce/reduce.h"

namespace pumice::ops {
namespace {

constexpr int kChannelDim = 1;
constexpr DimSet kAllButChannels(~(uint64_t{1} << kChannelDim));

// The accesses over which a thread spreads the cost of a channel's coefficients: of 16 bytes, and
// of one element.
constexpr int64_t kWideSteps = 4;
constexpr int64_t kNarrowSteps = 8;

// Where channels are innermost, a workgroup reads pieces of at least this size.
constexpr int64_t kCoalescedBytes = 256;

enum class Mode : uint8_t { kInference, kTraining };

void normalise(Device& device, Mode mode, const BatchNorm& norm, const View& input,
               const ChannelStatistics& statistics, const View& out) {
  if (out.count() == 0) return;
  const Rows rows(std::array{input, out}, {}, kAllButChannels, Rows::Runs::kAlongOrAcross);
  const int64_t steps = rows.run_length() > 1 ? kWideSteps : kNarrowSteps;
  Teams teams = rows.covering_teams(device, steps, kCoalescedBytes);
  teams.slices = rows.batches_in_row(teams);

  Launch launch(device, "ops/norm/batch_norm.comp");
  launch.compute_in(input.dtype)
      .define("IS_TRAINING", mode == Mode::kTraining)
      .read("src", input)
      .write("dst", out)
      .read("mean", statistics.mean)
      .read("variance", statistics.variance);
  if (norm.weight)
    launch.read("weight", *norm.weight).set_index("weight_stride", norm.weight->strides[0]);
  if (norm.bias) launch.read("bias", *norm.bias).set_index("bias_stride", norm.bias->strides[0]);
  launch.set_index("mean_stride", statistics.mean.strides[0])
      .set_index("variance_stride", statistics.variance.strides[0])
      .set_value("epsilon", norm.epsilon)
      .set_indices("src_kept_strides", rows.kept().strides(0))
      .set_indices("src_reduced_strides", rows.reduced().strides(0))
      .set_indices("dst_kept_strides", rows.kept().strides(1))
      .set_indices("dst_reduced_strides", rows.reduced().strides(1));
  rows.run(device, launch, teams);
}

void keep_records(Device& device, const BatchNorm& norm, const ChannelStatistics& batch,
                  double samples, const BatchNormRecords& records) {
  Launch launch(device, "ops/norm/batch_norm_records.comp");
  launch.compute_in(batch.mean.dtype)
      .define("IS_TRAINING", 1)
      .read("mean", batch.mean)
      .read("variance", batch.variance)
      .write("saved_mean", records.saved_mean)
      .write("saved_invstd", records.saved_invstd);
  if (records.running) {
    launch.update("running_mean", records.running->mean)
        .update("running_variance", records.running->variance)
        .set_index("running_mean_stride", records.running->mean.strides[0])
        .set_index("running_variance_stride", records.running->variance.strides[0])
        .set_value("momentum", records.momentum)
        .set_value("retention", 1 - records.momentum)
        .set_value("unbiasing", samples / (samples - 1));
  }
  launch.set_index("saved_mean_stride", records.saved_mean.strides[0])
      .set_index("saved_invstd_stride", records.saved_invstd.strides[0])
      .set_value("epsilon", norm.epsilon)
      .set_index("channels", batch.mean.count())
      .run_threads(batch.mean.count());
}

}  // namespace

void batch_norm(Device& device, const BatchNorm& norm, const View& input,
                const ChannelStatistics& statistics, const View& out) {
  normalise(device, Mode::kInference, norm, input, statistics, out);
}

void batch_norm_training(Device& device, const BatchNorm& norm, const View& input,
                         const BatchNormRecords& records, const View& out) {
  static const Reduction& variance = reduction("var");
  // The saved statistics may be 16-bit, which is too coarse to normalise by.
  const Scratch moments(device, computed_as(input.dtype), {2, input.sizes[kChannelDim]});
  const ChannelStatistics batch{moments.view().selected(0, 0), moments.view().selected(0, 1)};
  const auto samples = static_cast<double>(only_dims(input, kAllButChannels).count());
  reduce(device, variance, input.dtype, input, kAllButChannels, {batch.variance, batch.mean});
  keep_records(device, norm, batch, samples, records);
  normalise(device, Mode::kTraining, norm, input, batch, out);
}

}  // namespace pumice::ops
