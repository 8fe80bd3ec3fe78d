#include "gpu/device/quirks.h"

#include <array>

namespace pumice::gpu {
namespace {

constexpr uint32_t kAmd = 0x1002;
constexpr uint32_t kApple = 0x106B;
constexpr uint32_t kArm = 0x13B5;
constexpr uint32_t kIntel = 0x8086;
constexpr uint32_t kMesa = 0x10005;  // lavapipe, and Apple's GPUs on Linux
constexpr uint32_t kNvidia = 0x10DE;
constexpr uint32_t kQualcomm = 0x5143;
constexpr uint32_t kAnv = 6;             // VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA
constexpr uint32_t kHoneykrisp = 26;     // VK_DRIVER_ID_MESA_HONEYKRISP
constexpr uint32_t kLavapipe = 13;       // VK_DRIVER_ID_MESA_LLVMPIPE
constexpr uint32_t kMoltenVk = 14;       // VK_DRIVER_ID_MOLTENVK
constexpr uint32_t kMoltenVk14 = 10400;  // its version 1.4.0
constexpr uint32_t kRadv = 3;            // VK_DRIVER_ID_MESA_RADV

struct Row {
  bool (*matches)(const DriverIdentity&);
  void (*apply)(Quirks&);
};

bool is_lavapipe(const DriverIdentity& id) { return id.vendor == kMesa && id.driver == kLavapipe; }
bool is_gcn(const DriverIdentity& id) { return id.vendor == kAmd && id.min_subgroup_size >= 64; }
bool is_rdna(const DriverIdentity& id) { return id.vendor == kAmd && !is_gcn(id); }

// Every row that matches applies. `./dev vendor` checks the budgets against Mesa's compilers.
constexpr auto kRows = std::to_array<Row>({
    // A thread has at most 255 registers, and two workgroups of 128 such threads keep a compute
    // unit busy. Source: measured on Hopper. lavapipe has no limit, and tests the same tiles.
    {[](const DriverIdentity& id) { return id.vendor == kNvidia || is_lavapipe(id); },
     [](Quirks& quirks) {
       quirks.registers = 255;
       quirks.thread_shared_bytes = 384;
       quirks.rematerializes = true;
     }},
    // Four waves on each of four SIMDs share 256 registers a lane, and 64 KiB. Source: RADV's
    // "Subgroups per SIMD".
    {is_gcn,
     [](Quirks& quirks) {
       quirks.registers = 64;
       quirks.thread_shared_bytes = 64;
     }},
    // Four waves of 32 lanes on each of two SIMDs share at least 1,024 registers a lane, and
    // 64 KiB. Source: the same.
    {is_rdna,
     [](Quirks& quirks) {
       quirks.registers = 255;
       quirks.thread_shared_bytes = 256;
     }},
    // RDNA 3's WMMA. RDNA 4, the first with float8, holds each element once. Source: Mesa's
    // radv_nir_lower_cooperative_matrix.c.
    {[](const DriverIdentity& id) { return is_rdna(id) && !id.has_float8; },
     [](Quirks& quirks) { quirks.replicates_fragments = true; }},
    // Source: the same file.
    {[](const DriverIdentity& id) { return is_rdna(id) && id.driver == kRadv; },
     [](Quirks& quirks) { quirks.has_wmma_layout = true; }},
    // A subgroup has 128 registers, each as wide as the narrowest subgroup. Source: ANV's "Spills".
    {[](const DriverIdentity& id) { return id.vendor == kIntel; },
     [](Quirks& quirks) { quirks.prefers_narrow_subgroups = quirks.hoists_addresses = true; }},
    // Source: panvk's "Spills", for a Mali-G610.
    {[](const DriverIdentity& id) { return id.vendor == kArm; },
     [](Quirks& quirks) { quirks.registers = 64; }},
    // A workgroup of 512 also leaves a thread only 96 registers. Source: Turnip's statistics, for
    // an Adreno 750.
    {[](const DriverIdentity& id) { return id.vendor == kQualcomm; },
     [](Quirks& quirks) { quirks.hoists_loads = true; }},
    // Source: PTX's ldmatrix.trans and guard predicates. RADV's and ANV's code shows neither.
    {[](const DriverIdentity& id) { return id.vendor == kNvidia; },
     [](Quirks& quirks) { quirks.transposes_fragments = quirks.predicates_loads = true; }},
    // Source: Honeykrisp's code for an M1.
    {[](const DriverIdentity& id) { return id.vendor == kApple || id.driver == kHoneykrisp; },
     [](Quirks& quirks) {
       quirks.widens_for_free = true;
       quirks.has_packed_float16 = false;
     }},
    // Source: ANV's code for Iris Xe, which also gives each float16 a register of its own.
    {[](const DriverIdentity& id) { return id.vendor == kIntel; },
     [](Quirks& quirks) { quirks.has_packed_float16 = false; }},
    // Source: Mesa's brw_nir_lower_cooperative_matrix.c.
    {[](const DriverIdentity& id) { return id.driver == kAnv; },
     [](Quirks& quirks) { quirks.has_dpas_fragments = true; }},
    {[](const DriverIdentity& id) { return id.name.find("llvmpipe") != std::string_view::npos; },
     [](Quirks& quirks) { quirks.is_software = true; }},
    // Before 1.4, every shader gets fast math, and only those calls keep it from regrouping.
    // Source: spvFMul in SPIRV-Cross's spirv_msl.cpp; MVK_CONFIG_FAST_MATH_ENABLED.
    {[](const DriverIdentity& id) {
       return id.driver == kMoltenVk && id.driver_version >= kMoltenVk14;
     },
     [](Quirks& quirks) { quirks.has_slow_precise = true; }},
    // Source: encodeTimestampStageCounterSamples, in MoltenVK's MVKCommandBuffer.mm.
    {[](const DriverIdentity& id) { return id.driver == kMoltenVk; },
     [](Quirks& quirks) { quirks.defers_timestamps = true; }},
});

}  // namespace

Quirks find_quirks(const DriverIdentity& identity) {
  Quirks quirks;
  for (const Row& row : kRows) {
    if (row.matches(identity)) row.apply(quirks);
  }
  return quirks;
}

}  // namespace pumice::gpu
