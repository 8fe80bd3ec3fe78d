#include "ops/data_movement/concatenate/concatenate.h"

#include <optional>
#include <utility>

#include "gpu/base/arithmetic.h"
#include "ops/core/loop_nest.h"
#include "ops/elementwise/elementwise.h"

namespace pumice::ops {
namespace {

constexpr auto kSources =
    std::to_array<gpu::Name>({"src0", "src1", "src2", "src3", "src4", "src5", "src6", "src7",
                              "src8", "src9", "src10", "src11", "src12", "src13", "src14"});

// The numbers of inputs that the shader is compiled for; a batch is padded up to the next one. The
// arguments for six fit in 256 bytes of push constants.
constexpr auto kSlotCounts = std::to_array<int>({2, 6, kSources.size()});

// How many loads a thread keeps in flight, with 16-byte vectors and with single elements.
constexpr int64_t kVectorSteps = 2;
constexpr int64_t kScalarSteps = 8;

// The copy of one input to its slice of the output, as dense rows with a constant stride in each.
struct SliceCopy {
  gpu::Array from;
  gpu::Array to;
  int64_t count;
  int64_t width;
  int64_t from_stride;
  int64_t to_stride;
  bool is_aligned;
};

std::optional<SliceCopy> slice_copy_of(const View& input, const View& slice) {
  if (input.dtype != slice.dtype) return std::nullopt;
  if (input.dtype == DType::kComplex128) return slice_copy_of(input.as_real(), slice.as_real());
  const LoopNest nest(std::array{slice, input});
  const bool has_dense_rows = nest.strides(0)[0] == 1 && nest.strides(1)[0] == 1;
  if (nest.rank() > (has_dense_rows ? 2 : 1)) return std::nullopt;
  const int64_t width = has_dense_rows ? nest.sizes()[0] : 1;
  const int64_t vector_width = max_vector_width(input.dtype);
  return SliceCopy{input,
                   slice,
                   nest.count(),
                   width,
                   nest.strides(1).back(),
                   nest.strides(0).back(),
                   width % vector_width == 0 && nest.vector_width() == vector_width};
}

// Collects copies for one dispatch. They must be added in the order of their slices in memory.
class Batch {
 public:
  explicit Batch(Device& device) : device_(device) {}

  void add(const SliceCopy& slice_copy) {
    copies_[size_++] = slice_copy;
    if (size_ == copies_.size()) run();
  }

  void run() {
    if (size_ == 0) return;
    const std::span copies = std::span(copies_).first(std::exchange(size_, 0));
    const DType bits = bits_of(copies[0].to.dtype);
    const int64_t vector_width =
        std::ranges::all_of(copies, &SliceCopy::is_aligned) ? max_vector_width(bits) : 1;
    const int64_t steps = vector_width > 1 ? kVectorSteps : kScalarSteps;
    const int slots = *std::ranges::lower_bound(kSlotCounts, std::ssize(copies));

    Launch launch(device_, "ops/data_movement/concatenate/concatenate.comp");
    gpu::Range written = copies[0].to.range;
    Dims first_groups, counts, widths, from_strides, to_strides, starts;
    int64_t groups = 0;
    for (int slot = 0; slot < slots; ++slot) {
      const SliceCopy slice_copy =
          slot < std::ssize(copies) ? copies[slot] : SliceCopy{.to = copies[0].to};
      const auto start =
          static_cast<int64_t>(slice_copy.to.range.begin.offset() - written.begin.offset());
      written.bytes = std::max(written.bytes, start + slice_copy.to.range.bytes);
      launch.read(kSources[slot], {slice_copy.from.range, bits});
      first_groups.push_back(groups);
      counts.push_back(slice_copy.count);
      widths.push_back(slice_copy.width);
      from_strides.push_back(slice_copy.from_stride);
      to_strides.push_back(slice_copy.to_stride);
      starts.push_back(start / bytes_of(bits));
      groups += divide_up(slice_copy.count, launch.threads() * steps * vector_width);
    }
    launch.define("INPUTS", slots)
        .define("VECTOR_WIDTH", vector_width)
        .define("STEPS", steps)
        .write("dst", {written, bits})
        .set_indices("first_groups", first_groups)
        .set_indices("counts", counts)
        .set_divisors("widths", widths)
        .set_indices("src_strides", from_strides)
        .set_indices("dst_strides", to_strides)
        .set_indices("dst_starts", starts)
        .run_groups(groups);
  }

 private:
  Device& device_;
  size_t size_ = 0;
  std::array<SliceCopy, kSources.size()> copies_;
};

}  // namespace

void concatenate(Device& device, std::span<const View> inputs, int dim, const View& out) {
  Batch batch(device);
  int64_t start = 0;
  for (const View& input : inputs) {
    const View slice = out.narrowed(dim, start, input.sizes[dim]);
    start += input.sizes[dim];
    if (input.count() == 0) continue;
    if (const std::optional<SliceCopy> slice_copy = slice_copy_of(input, slice)) {
      batch.add(*slice_copy);
    } else {
      copy(device, input, slice);
    }
  }
  batch.run();
}

}  // namespace pumice::ops
