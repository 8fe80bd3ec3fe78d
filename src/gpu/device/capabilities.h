// What a device can do. Kernels are chosen by these, never by vendor; see also quirks.h.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "gpu/base/dtype.h"

namespace pumice::gpu {

// The shape of one matrix multiply-accumulate (MMA): (M x K) by (K x N), into 32-bit sums.
struct MatrixShape {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
};

// Roughly how much faster matrix units are than FMA units, for estimating a submit's length.
constexpr int64_t kMatrixUnitSpeedup = 8;

enum class MatrixTier : uint8_t { kFma, kCooperative };

const char* name_of(MatrixTier tier);

struct Capabilities {
  bool float64 = false;
  bool float16 = false;            // the hardware rounds to float16 as IEEE 754 does
  bool float16_denormals = false;  // and keeps float16's denormals
  bool float16_dot = false;        // two float16 products added to a float32 sum, in one operation
  bool int8_dot = false;           // four int8 products added to an int32 sum, likewise
  bool subgroups = false;  // full subgroups of subgroup_size, with arithmetic, ballots and shuffles
  bool float_atomics = false;  // float32 addition; a compare-and-swap loop stands in
  bool int64_atomics = false;
  bool cooperative_matrix = false;
  bool bfloat16_matrices = true;  // if false, bfloat16_matrix goes unused
  bool int8_matrices = false;     // the matrix units take int8, in the shape int8_matrix
  bool fragment_layout = true;    // kernels may rely on the MMA fragment layout that was probed
  bool unified_memory = false;    // the host can write the device's memory in place
  bool timestamps = false;
  bool overlap = true;  // independent dispatches may run at once

  int64_t subgroup_size = 0;      // the usual one, and the narrowest that a kernel may ask for
  int64_t max_subgroup_size = 0;  // the widest
  int64_t compute_units = 0;
  int64_t threads = 0;  // in a workgroup
  int64_t groups = 0;   // in a dispatch
  int64_t shared_bytes = 0;
  int64_t push_constant_bytes = 0;
  int64_t memory_bytes = 0;
  int64_t buffer_bytes = 0;                 // the largest buffer that the driver promises
  int64_t narrow_bytes = int64_t{1} << 31;  // larger arrays are indexed in 64 bits

  // What a thread may use at a useful occupancy, at subgroup_size. Ask through Budget.
  int64_t registers = 0;
  int64_t thread_shared_bytes = 0;

  std::optional<MatrixShape> float16_matrix;
  std::optional<MatrixShape> bfloat16_matrix;
  std::optional<MatrixShape> int8_matrix;

  // Of a floating-point dtype.
  std::optional<MatrixShape> matrix_shape(DType dtype) const;
  MatrixTier matrix_tier(DType dtype) const;

  // Masks features and shrinks limits by a list such as "float64=0,shared_bytes=16384".
  void restrict(std::string_view limits);

  // The list that would narrow a better device to this one.
  std::string as_limits() const;
};

// What a compiled kernel needs, as far as the driver's statistics say.
struct Resources {
  int64_t registers = 0;     // of a thread
  int64_t shared_bytes = 0;  // with any that the driver adds
  bool spills = false;       // registers to memory
};

enum class DeviceKind : uint8_t { kDiscrete, kIntegrated, kVirtual, kOther, kSoftware };

const char* name_of(DeviceKind kind);

struct DeviceInfo {
  std::string name;
  std::string driver;
  std::string vulkan_version;
  DeviceKind kind = DeviceKind::kOther;
  Capabilities capabilities;
  std::string unusable_because;  // empty for a usable device
};

}  // namespace pumice::gpu
