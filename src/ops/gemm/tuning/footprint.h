// What a GEMM config takes of a device's registers and shared memory, to hold against its Budget.
#pragma once

#include "ops/gemm/config.h"

namespace pumice::ops {

// Whether a thread of the tiled kernels has the registers to hide its own loads' latency, by
// prefetching the next k-tile and unrolling its loop over this one. If not, it spends them on its
// tile, and other threads run while it waits. Intel's compiler would hold each accumulator of an
// unrolled loop twice.
bool overlaps_loads(const Device& device);

// These estimate a thread's 32-bit registers: for kFma or kCooperative, for kGemv whose loads of B
// each cover `step_k`, and for kSkinny.
int64_t registers_of(const Device& device, const Gemm& gemm, const GemmConfig& config);
int64_t gemv_registers_of(const Gemm& gemm, const GemmConfig& config, int64_t step_k);
int64_t skinny_registers_of(const Gemm& gemm, const GemmConfig& config);

// The register bytes that a workgroup needs for its accumulators and its prefetched k-tile alone.
int64_t tile_register_bytes_of(DType dtype, const GemmConfig& config);

// The shared memory of the k-tiles.
int64_t staged_bytes_of(DType dtype, const GemmConfig& config);

// All the shared memory that the shader declares. A driver may use more.
int64_t shared_bytes_of(const gpu::Capabilities& capabilities, const Gemm& gemm,
                        const GemmConfig& config);

// The part of that which a weight format's table takes.
int64_t table_bytes_of(const Gemm& gemm);

}  // namespace pumice::ops
