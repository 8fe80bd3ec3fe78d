#include "ops/linalg/spectral/jacobi/jacobi.h"

namespace pumice::ops::spectral {
namespace {

constexpr int64_t kMinSize = 4;
constexpr int64_t kMaxSize = 32;
constexpr int64_t kRowsPerLane = 8;
constexpr int64_t kMaxThreads = 128;  // which every device allows

// A workgroup takes no more matrices than fit this, so that a compute unit holds several.
constexpr int64_t kPreferredSharedBytes = 12 * kKiB;

// How teams.glsl maps threads to matrices of up to `size` rows and columns.
struct Teams {
  explicit Teams(const View& matrices)
      : size(std::max(kMinSize, power_of_two_from(matrices.sizes[1]))),
        lanes(divide_up(size, kRowsPerLane)),
        threads(size / 2 * lanes),
        // Two tiles, three sums for each thread, and a few numbers for each column.
        shared_bytes((2 * size * (size + 1) + 3 * threads + 3 * size) * bytes_of(matrices.dtype)) {}

  int64_t size;
  int64_t lanes;
  int64_t threads;       // of a team
  int64_t shared_bytes;  // of a team
};

void run(Launch& launch, const Input& a, const View& values, const View& info) {
  constexpr int64_t kTypicalSweeps = 8;
  constexpr int64_t kOperationsPerRotatedElement = 12;
  const Teams teams(a.view);
  const int64_t matrices = power_of_two_within(std::clamp<int64_t>(
      kPreferredSharedBytes / teams.shared_bytes, 1, kMaxThreads / teams.threads));
  launch.threads(matrices * teams.threads)
      .define("SIZE", teams.size)
      .define("LANES", teams.lanes)
      .write("values", values)
      .write("info", info)
      .set_indices("value_strides", values.strides)
      .set_index("batch", a.batch())
      .arithmetic(a.view.count() * teams.size * kTypicalSweeps * kOperationsPerRotatedElement *
                  bytes_of(a.view.dtype))
      .run_groups(divide_up(a.batch(), matrices));
}

}  // namespace

bool fits_jacobi(const Device& device, const View& matrices) {
  return matrices.sizes[1] <= kMaxSize &&
         Teams(matrices).shared_bytes <= device.capabilities().shared_bytes;
}

void jacobi_eigh(Device& device, const Input& a, const Eigenpairs& out) {
  Launch launch(device, "ops/linalg/spectral/jacobi/jacobi_eigh.comp");
  bind_input(launch, a);
  launch.define("VECTORS", out.vectors ? 1 : 0);
  if (out.vectors) launch.write("v", *out.vectors).set_indices("v_strides", out.vectors->strides);
  run(launch, a, out.values, out.info);
}

void jacobi_svd(Device& device, const View& a, const Svd& out) {
  Launch launch(device, "ops/linalg/spectral/jacobi/jacobi_svd.comp");
  bind_input(launch, {a});
  launch.define("VECTORS", out.vectors ? 1 : 0);
  if (out.vectors) {
    const auto& [u, vh] = *out.vectors;
    launch.write("u", u)
        .write("v", vh)
        .set_indices("u_strides", u.strides)
        .set_indices("v_strides", vh.transposed(1, 2).strides)
        .set_int("u_columns", u.sizes[2]);
  }
  run(launch, {a}, out.values, out.info);
}

}  // namespace pumice::ops::spectral
