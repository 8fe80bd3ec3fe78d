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

// The numbers of parts that the shader is compiled for. The arguments of six fit in 256 bytes.
constexpr auto kSlots = std::to_array<int>({2, 6, kSources.size()});

// The accesses that a thread keeps in flight: of 16 bytes, and of one element.
constexpr int64_t kWideSteps = 2;
constexpr int64_t kNarrowSteps = 8;

// A part and its place in the output, as dense rows that are evenly spaced in each.
struct Piece {
  gpu::Array from;
  gpu::Array to;
  int64_t count;
  int64_t width;
  int64_t from_stride;
  int64_t to_stride;
  bool is_aligned;
};

std::optional<Piece> piece_of(const View& part, const View& place) {
  if (part.dtype != place.dtype) return std::nullopt;
  const LoopNest nest(std::array{place, part});
  const bool has_dense_rows = nest.strides(0)[0] == 1 && nest.strides(1)[0] == 1;
  if (nest.rank() > (has_dense_rows ? 2 : 1)) return std::nullopt;
  const int64_t width = has_dense_rows ? nest.sizes()[0] : 1;
  const int64_t run = max_vector_width(part.dtype);
  return Piece{part,
               place,
               nest.count(),
               width,
               nest.strides(1).back(),
               nest.strides(0).back(),
               width % run == 0 && nest.vector_width() == run};
}

// Pieces that go in one dispatch, in the order of their places in memory.
class Batch {
 public:
  explicit Batch(Device& device) : device_(device) {}

  void add(const Piece& piece) {
    pieces_[size_++] = piece;
    if (size_ == pieces_.size()) run();
  }

  void run() {
    if (size_ == 0) return;
    const std::span pieces = std::span(pieces_).first(std::exchange(size_, 0));
    const DType bits = bits_of(pieces[0].to.dtype);
    const int64_t run =
        std::ranges::all_of(pieces, &Piece::is_aligned) ? max_vector_width(bits) : 1;
    const int64_t steps = run > 1 ? kWideSteps : kNarrowSteps;
    const int slots = *std::ranges::lower_bound(kSlots, std::ssize(pieces));

    Launch launch(device_, "ops/data_movement/concatenate/concatenate.comp");
    gpu::Range written = pieces[0].to.range;
    Dims first_groups, counts, widths, from_strides, to_strides, starts;
    int64_t groups = 0;
    for (int slot = 0; slot < slots; ++slot) {
      const Piece piece = slot < std::ssize(pieces) ? pieces[slot] : Piece{.to = pieces[0].to};
      const auto start =
          static_cast<int64_t>(piece.to.range.begin.offset() - written.begin.offset());
      written.bytes = std::max(written.bytes, start + piece.to.range.bytes);
      launch.read(kSources[slot], {piece.from.range, bits});
      first_groups.push_back(groups);
      counts.push_back(piece.count);
      widths.push_back(piece.width);
      from_strides.push_back(piece.from_stride);
      to_strides.push_back(piece.to_stride);
      starts.push_back(start / bytes_of(bits));
      groups += divide_up(piece.count, launch.threads() * steps * run);
    }
    launch.define("PARTS", slots)
        .define("VECTOR_WIDTH", run)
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
  std::array<Piece, kSources.size()> pieces_;
};

}  // namespace

void concatenate(Device& device, std::span<const View> parts, int dim, const View& out) {
  Batch batch(device);
  int64_t start = 0;
  for (const View& part : parts) {
    const View place = out.narrowed(dim, start, part.sizes[dim]);
    start += part.sizes[dim];
    if (part.count() == 0) continue;
    if (const std::optional<Piece> piece = piece_of(part, place)) {
      batch.add(*piece);
    } else {
      copy(device, part, place);
    }
  }
  batch.run();
}

}  // namespace pumice::ops
