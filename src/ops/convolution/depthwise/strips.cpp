#include "ops/convolution/depthwise/strips.h"

#include <limits>

#include "gpu/base/arithmetic.h"
#include "gpu/device/budget.h"
#include "ops/convolution/cells.h"
#include "ops/core/view_transforms.h"
#include "ops/gemm/epilogue/split_k.h"

namespace pumice::ops {
namespace {

constexpr int64_t kThreads = 128;
constexpr int64_t kMaxTeams = 32;
constexpr int64_t kMaxStride = 2;

// With more registers than this, too few threads would be resident to hide their loads.
constexpr int64_t kMaxRegisters = 208;
constexpr int64_t kSpareRegisters = 30;
constexpr int64_t kGradientRegisters = 20;
constexpr int64_t kEpilogueRegisters = 10;  // for a fused chain

// With fewer outputs than this for each compute unit, a thread for each pixel finishes sooner,
// because it loads a small window all at once.
constexpr int64_t kMaxSmallWindow = 9;
constexpr int64_t kMinOutputsOfSmallWindow = 8192;
constexpr int64_t kMinOutputsOfLargeWindow = 256;

// In FMAs: a load or a store with its address and its mask, and finding a thread's strip.
constexpr int64_t kCostOfAccess = 5;
constexpr int64_t kCostOfThread = 100;

// Strips are cut shorter until each compute unit has the first number of threads. With fewer than
// the second, it has idle time.
constexpr int64_t kThreadsPerUnit = 1024;
constexpr int64_t kBusyThreadsPerUnit = 384;

// A strip first reads the rows that it shares with the one above, so it has this many for each.
constexpr int64_t kRowsPerSharedRow = 4;

enum class Pass : uint8_t { kFpropOrDgrad, kWgrad };

struct Strip {
  bool slides = false;  // down the image, with the whole window in registers; or else it is one row
  int64_t width = 0;    // in channels
  int64_t columns = 0;  // in cells, as the rows are
  int64_t rows = 1;
};

bool is_eligible(const Convolution& convolution) {
  const DType dtype = convolution.input.dtype;
  return (dtype == DType::kFloat32 || dtype == DType::kFloat16 || dtype == DType::kBFloat16) &&
         convolution.weight.sizes[0] == convolution.groups && convolution.stride.size() > 1 &&
         convolution.weight.sizes.back() > 1 && convolution.dilation.product() == 1 &&
         std::ranges::max(convolution.stride) <= kMaxStride;
}

// The cells down a strip whose windows overlap one row.
int64_t count_open_cells(const Cells& cells) {
  return divide_up(cells.span(kRows, 1), cells.step[kRows]);
}

// An estimate, fitted to Intel's compiler. Each column that is loaded or stored keeps an address.
int64_t count_registers(const Cells& cells, const Strip& strip, DType dtype, Pass pass) {
  const int64_t span = cells.span(kColumns, strip.columns);
  const int64_t words = divide_up(strip.width * bytes_of(dtype), 4);
  const int64_t length = strip.columns * cells.outputs[kColumns];
  const int64_t addresses = kSpareRegisters + span + length;
  if (!strip.slides) return addresses + (length + span + cells.window[kColumns] / 2) * strip.width;
  const int64_t open = length * count_open_cells(cells) * cells.outputs[kRows];
  const int64_t own = pass == Pass::kWgrad ? kGradientRegisters + length * (words + strip.width)
                                           : kEpilogueRegisters + strip.width;
  return addresses + (open + cells.window.product()) * strip.width +
         span * cells.step[kRows] * (words + strip.width) + own;
}

// How many strips cover one vector of channels of `out`, down and across an image, and in all.
struct StripCounts {
  StripCounts(const Cells& cells, const Strip& strip, const View& out)
      : down(strip.slides ? divide_up(cells.count_in(out)[kRows], strip.rows) : out.sizes[3]),
        across(divide_up(cells.count_in(out)[kColumns], strip.columns)),
        total(out.sizes[0] * out.sizes[2] * down * across) {}

  int64_t down;
  int64_t across;
  int64_t total;
};

// The instructions that a thread takes. In a planar image, wider strips put adjacent threads'
// accesses further apart.
int64_t count_instructions(const Cells& cells, const Strip& strip, bool is_planar) {
  const int64_t access = kCostOfAccess * (is_planar ? strip.columns / 2 : 1);
  const int64_t input_row = cells.span(kColumns, strip.columns) * (access + strip.width);
  const int64_t output_row = strip.columns * cells.outputs[kColumns] * access;
  const int64_t weights = cells.window.product() * (kCostOfAccess + strip.width);
  const int64_t multiply_adds = cells.window.product() * strip.columns * strip.width;
  if (!strip.slides) {
    const int64_t inputs = cells.window[kDepth] * cells.window[kRows] * input_row;
    return kCostOfThread + output_row +
           (inputs + weights + multiply_adds) / (cells.outputs[kDepth] * cells.outputs[kRows]);
  }
  const int64_t steps = strip.rows + (count_open_cells(cells) - 1) / 2;  // padding is skipped
  return kCostOfThread + weights + steps * (cells.step[kRows] * input_row + multiply_adds) +
         strip.rows * cells.outputs[kRows] * output_row;
}

int64_t count_threads(const Cells& cells, const Strip& strip, const View& out) {
  return out.sizes[1] / strip.width * StripCounts(cells, strip, out).total;
}

int64_t choose_rows(const Device& device, const Cells& cells, Strip strip, const View& out) {
  strip.rows = cells.count_in(out)[kRows];
  const int64_t wanted = divide_up(kThreadsPerUnit * device.capabilities().compute_units,
                                   count_threads(cells, strip, out));
  const int64_t least = std::max<int64_t>(kRowsPerSharedRow * (count_open_cells(cells) - 1), 1);
  return divide_up(strip.rows, std::clamp<int64_t>(strip.rows / least, 1, wanted));
}

// The quickest by its count of instructions, among those that fit the device's registers.
std::optional<Strip> choose_strip(const Device& device, const Cells& cells, const View& src,
                                  const View& out, Pass pass) {
  const int64_t units = device.capabilities().compute_units;
  const bool is_small = cells.window.product() <= kMaxSmallWindow;
  if (out.count() < (is_small ? kMinOutputsOfSmallWindow : kMinOutputsOfLargeWindow) * units)
    return std::nullopt;
  const int64_t registers = std::min(gpu::Budget(device).registers(), kMaxRegisters);
  const bool is_flat = src.sizes[2] == 1 && out.sizes[2] == 1 && cells.window[kDepth] == 1;
  const bool is_planar = out.strides[1] >= out.strides.back();
  std::optional<Strip> best;
  int64_t lowest = std::numeric_limits<int64_t>::max();
  for (const bool slides : {true, false}) {
    if (slides ? !is_flat : pass == Pass::kWgrad) continue;
    for (int64_t width = 1; width <= max_vector_width(src.dtype); width *= 2) {
      if (width > 1 && !(src.has_whole_vectors(1, width) && out.has_whole_vectors(1, width))) break;
      for (const int64_t columns : {2, 4, 7, 8}) {
        Strip strip{slides, width, columns};
        if (count_registers(cells, strip, src.dtype, pass) > registers) continue;
        if (slides) strip.rows = choose_rows(device, cells, strip, out);
        const int64_t cost =
            count_instructions(cells, strip, is_planar) *
            std::max(count_threads(cells, strip, out), kBusyThreadsPerUnit * units);
        if (cost >= lowest) continue;
        lowest = cost;
        best = strip;
      }
    }
  }
  return best;
}

// Binds what strip.glsl needs. The strips cover `out`, and their windows read `src`.
void bind_strips(Launch& launch, const Cells& cells, const Strip& strip, const View& src,
                 const View& out) {
  const StripCounts counts(cells, strip, out);
  cells.bind(launch);
  launch.compute_in(src.dtype)
      .threads(kThreads)
      .define("VECTOR_WIDTH", strip.width)
      .define("STRIP_COLUMNS", strip.columns)
      .read("src", src)
      .set_indices("src_strides", src.strides)
      .set_ints("src_sizes", src.sizes.from(2))
      .set_ints("out_sizes", out.sizes.from(2))
      .set_int("strip_rows", strip.rows)
      .set_divisor("strips_down", counts.down)
      .set_divisor("strips_across", counts.across)
      .arithmetic(2 * out.count() * cells.window.product());
}

}  // namespace

bool try_depthwise_in_strips(Device& device, const Convolution& convolution, const View& out) {
  if (!is_eligible(convolution)) return false;
  const Cells cells(convolution);
  const View src = as_volume(convolution.input);
  const View dst = as_volume(out);
  const std::optional<Strip> strip = choose_strip(device, cells, src, dst, Pass::kFpropOrDgrad);
  if (!strip) return false;

  const View weight = as_volume(convolution.weight);
  const int64_t vectors = dst.sizes[1] / strip->width;
  const int64_t threads = count_threads(cells, *strip, dst);
  const int64_t row_length = strip->columns * cells.outputs[kColumns];
  const int64_t row_vector = std::min(row_length & -row_length, max_vector_width(dst.dtype));
  Launch launch(device, "ops/convolution/depthwise/strip_fprop_dgrad.comp");
  bind_strips(launch, cells, *strip, src, dst);
  if (convolution.bias) {
    launch.read("bias", *convolution.bias).set_index("bias_stride", convolution.bias->strides[0]);
  }
  launch.label("convolution_depthwise_strips")
      .define("SLIDES", strip->slides)
      .define("WEIGHT_IS_VECTORIZED", weight.has_aligned_vectors(0, strip->width))
      .define("CHANNELS_ARE_INNERMOST", dst.strides[1] < dst.strides.back())
      .define("HAS_PARTIAL_STRIP", dst.sizes[4] % row_length != 0)
      .define("ROW_VECTOR_WIDTH", dst.has_whole_vectors(4, row_vector) ? row_vector : 1)
      .read("weight", weight)
      .write("dst", dst)
      .allow_fusion()
      .set_indices("weight_strides", weight.strides)
      .set_indices("dst_strides", dst.strides)
      .set_divisor("channel_vectors", vectors)
      .set_divisor("depth", dst.sizes[2])
      .set_index("strips", threads)
      .run_threads(threads);
  return true;
}

bool try_depthwise_wgrad_in_strips(Device& device, const Convolution& convolution,
                                   const View& input, const View& gradient,
                                   const View& weight_gradient) {
  if (!is_eligible(convolution)) return false;
  Convolution forward = convolution;
  forward.is_transposed = false;
  const Cells cells(forward);
  const View grad = as_volume(gradient);
  // A strip's spare cells multiply inputs by zeros, so those past the last window must be padding.
  View src = as_volume(input);
  for (const Axis axis : {kRows, kColumns}) {
    const int64_t reach = cells.origin[axis] + cells.span(axis, grad.sizes[2 + axis]);
    src = src.narrowed(2 + axis, 0, std::clamp<int64_t>(reach, 1, src.sizes[2 + axis]));
  }
  const std::optional<Strip> strip = choose_strip(device, cells, src, grad, Pass::kWgrad);
  if (!strip) return false;

  const int64_t vectors = grad.sizes[1] / strip->width;
  const int64_t strips = StripCounts(cells, *strip, grad).total;
  const int64_t teams = src.strides[1] < src.strides.back()
                            ? std::min(kMaxTeams, power_of_two_from(vectors))
                            : kThreads / std::min(kThreads, power_of_two_from(strips));
  const int64_t split_k = divide_up(strips, kThreads / teams);
  const int64_t blocks = divide_up(vectors, teams);

  const View by_tap = moved(folded(weight_gradient, 1), 0, folded(weight_gradient, 1).rank() - 1);
  const Output out{.view = by_tap.unsqueezed(0), .row_rank = by_tap.rank() - 1};
  const SplitKReduction reduction(device, out, split_k);
  Launch launch(device, "ops/convolution/depthwise/strip_wgrad.comp");
  bind_strips(launch, cells, *strip, src, grad);
  bind_output(launch, reduction.partials(), 1);
  launch.label("convolution_depthwise_strips_gradient")
      .read("grad", grad)
      .set_indices("grad_strides", grad.strides)
      .set_index("strips", strips)
      .set_int("team_size", kThreads / teams)
      .set_divisor("blocks", blocks)
      .run_groups(blocks * split_k);
  reduction.reduce();
  return true;
}

}  // namespace pumice::ops
