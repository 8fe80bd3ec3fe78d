// PyTorch's setting for the precision of float32 matmul.
#pragma once

#include <ATen/Context.h>

namespace pumice::aten {

// Every way of asking for it, torch.set_float32_matmul_precision included, shows in CUDA's entry.
inline bool allows_less_precise_matmul() {
  return at::globalContext().float32Precision(at::Float32Backend::CUDA, at::Float32Op::MATMUL) ==
         at::Float32Precision::TF32;
}

}  // namespace pumice::aten
