#include "ops/data_movement/rearrange/rearrange.h"

#include <numeric>

#include "gpu/base/arithmetic.h"

namespace pumice::ops {
namespace {

// How many loads a thread keeps in flight.
constexpr int64_t kSteps = 4;

// The loops of a flip or a roll, innermost first, merged where they are contiguous. The source is
// read `rotations` elements ahead, and backwards where its stride is negative, which the shader's
// unsigned arithmetic gets right.
struct Loops {
  void add(int64_t size, int64_t src_stride, int64_t dst_stride, int64_t rotation) {
    if (!sizes.empty() && rotations.back() == 0 &&
        src_stride == src_strides.back() * sizes.back() &&
        dst_stride == dst_strides.back() * sizes.back()) {
      rotations.back() = rotation * sizes.back();
      sizes.back() *= size;
      return;
    }
    sizes.push_back(size);
    src_strides.push_back(src_stride);
    dst_strides.push_back(dst_stride);
    rotations.push_back(rotation);
  }

  Dims sizes;
  Dims src_strides;
  Dims dst_strides;
  Dims rotations;
};

void flip_and_roll(Device& device, const View& in, DimSet flipped, const Dims& rotations,
                   const View& out) {
  Dims dims = Dims::filled(out.rank(), 0);
  std::iota(dims.begin(), dims.end(), 0);
  std::ranges::sort(dims, {}, [&](int64_t dim) { return out.strides[dim]; });
  Loops loops;
  int64_t origin = 0;
  for (const int64_t dim : dims) {
    if (out.sizes[dim] == 1) continue;
    if (flipped[dim]) origin += (in.sizes[dim] - 1) * in.strides[dim];
    loops.add(out.sizes[dim], flipped[dim] ? -in.strides[dim] : in.strides[dim], out.strides[dim],
              rotations[dim]);
  }
  if (loops.sizes.empty()) loops.add(1, 1, 1, 0);

  const int64_t max_width = max_vector_width(out.dtype);
  const bool is_vectorized =
      loops.sizes[0] % max_width == 0 && loops.rotations[0] % max_width == 0 &&
      View{in.data, in.dtype, loops.sizes, loops.src_strides}.has_aligned_vectors(0, max_width) &&
      View{out.data, out.dtype, loops.sizes, loops.dst_strides}.has_aligned_vectors(0, max_width);
  const int64_t vector_width = is_vectorized ? max_width : 1;
  Launch(device, "ops/data_movement/rearrange/flip_roll.comp")
      .label("reorder")
      .allow_complex()
      .define("VECTOR_WIDTH", vector_width)
      .define("STEPS", kSteps)
      .read("src", in.as_bits())
      .write("dst", out.as_bits())
      .set_index("origin", origin)
      .set_indices("rotations", loops.rotations)
      .set_indices("src_strides", loops.src_strides)
      .set_indices("dst_strides", loops.dst_strides)
      .set_divisors("sizes", loops.sizes)
      .set_index("count", out.count())
      .run_threads(divide_up(out.count(), vector_width * kSteps));
}

// A view without memory. Its strides make a LoopNest compute a linear function of the coordinates,
// such as column - row, as if it were an offset.
View coordinate_view(const View& like) {
  return {{}, like.dtype, like.sizes, Dims::filled(like.rank(), 0)};
}

}  // namespace

void flip(Device& device, const View& in, DimSet dims, const View& out) {
  if (out.count() > 0) flip_and_roll(device, in, dims, Dims::filled(in.rank(), 0), out);
}

void roll(Device& device, const View& in, const Dims& shifts, const View& out) {
  if (out.count() == 0) return;
  Dims rotations;
  for (int dim = 0; dim < in.rank(); ++dim) {
    const int64_t size = in.sizes[dim];
    rotations.push_back((size - shifts[dim] % size) % size);
  }
  flip_and_roll(device, in, {}, rotations, out);
}

void tril(Device& device, const View& in, int64_t diagonal, const View& out) {
  if (out.count() == 0) return;
  const int64_t rows = out.sizes[out.rank() - 2];
  View diagonals = coordinate_view(out);
  diagonals.strides[out.rank() - 2] = -1;
  diagonals.strides.back() = 1;
  const LoopNest nest(std::array{out, in, diagonals});
  Launch(device, "ops/data_movement/rearrange/tril.comp")
      .label("triangle")
      .allow_complex()
      .define("STEPS", kSteps)
      .read("src", in.as_bits())
      .write("dst", out.as_bits())
      .set_index("rows", rows)
      .set_index("last_kept", rows + std::clamp(diagonal, -rows, out.sizes.back()))
      .set_indices("dst_strides", nest.strides(0))
      .set_indices("src_strides", nest.strides(1))
      .set_indices("diagonal_strides", nest.strides(2))
      .set_divisors("sizes", nest.sizes())
      .set_index("count", out.count())
      .run_threads(divide_up(out.count(), kSteps));
}

void triu(Device& device, const View& in, int64_t diagonal, const View& out) {
  const int row = out.rank() - 2;
  tril(device, in.transposed(row, row + 1), -std::max(diagonal, -out.sizes[row]),
       out.transposed(row, row + 1));
}

void unfold_backward(Device& device, const View& windows, int dim, int64_t step, const View& out) {
  if (out.count() == 0) return;
  View lines = windows.selected(out.rank(), 0);
  lines.sizes = out.sizes;
  lines.strides[dim] = 0;
  View along = coordinate_view(out);
  along.strides[dim] = 1;
  const LoopNest nest(std::array{out, lines, along});
  Launch(device, "ops/data_movement/rearrange/unfold_backward.comp")
      .label("sum_windows")
      .allow_complex()
      .compute_in(out.dtype)
      .read("src", windows)
      .write("dst", out)
      .set_index("windows", windows.sizes[dim])
      .set_index("window_stride", windows.strides[dim])
      .set_index("window_size", windows.sizes.back())
      .set_index("element_stride", windows.strides.back())
      .set_divisor("step", step)
      .set_indices("dst_strides", nest.strides(0))
      .set_indices("src_strides", nest.strides(1))
      .set_indices("along_strides", nest.strides(2))
      .set_divisors("sizes", nest.sizes())
      .set_index("count", out.count())
      .run_threads(out.count());
}

}  // namespace pumice::ops
