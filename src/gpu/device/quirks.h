// What Vulkan does not report, and only a GPU's or a driver's identity can tell.
#pragma once

#include <cstdint>
#include <string_view>

namespace pumice::gpu {

struct DriverIdentity {
  std::string_view name;
  uint32_t vendor = 0;  // the PCI vendor ID
  uint32_t driver = 0;  // a VkDriverId
  uint32_t driver_version = 0;
  int64_t min_subgroup_size = 0;
  bool has_float8 = false;
};

// The defaults are a cautious guess, for a GPU that quirks.cpp does not know.
struct Quirks {
  // At the narrowest subgroup size. See the members of Capabilities with these names.
  int64_t registers = 128;
  int64_t thread_shared_bytes = 128;

  bool prefers_narrow_subgroups = false;  // at 32 lanes, each has too few registers
  bool replicates_fragments = false;      // both halves of a subgroup hold all of A and B
  bool has_wmma_layout = false;           // see ops/core/matrix_units/fragment_layout.h
  bool has_slow_precise = false;          // each `precise` operation is an unoptimised call
  bool defers_timestamps = false;         // until the work that follows them has run too
  bool transposes_fragments = false;      // a fragment loads as fast from either layout
  bool has_dpas_fragments = false;        // laid out for Intel's DPAS, and loaded a word at a time
  bool predicates_loads = false;          // a conditional load needs no branch
  bool widens_for_free = false;           // a float32 FMA takes float16 operands
  bool has_packed_float16 = true;         // an FMA of two float16 is one instruction
  bool rematerializes = false;            // the compiler recomputes or reloads what does not fit
  bool hoists_addresses = false;          // out of loops, each into a register, even if that spills
  bool hoists_loads = false;              // to the top of a long block, even if that spills
  bool is_software = false;               // even if a layer disguises it as a GPU
};

Quirks find_quirks(const DriverIdentity& identity);

}  // namespace pumice::gpu
