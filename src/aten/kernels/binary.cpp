// Elementwise operators of two tensors.
#include <ATen/ops/add_meta.h>
#include <ATen/ops/mul_meta.h>
#include <ATen/ops/sub_meta.h>

#include "aten/core/iterator.h"
#include "aten/core/structured.h"

namespace pumice::aten {

using namespace at::meta;

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_structured<structured_add_Tensor>(library, {"add.Tensor", "add.out", "add_.Tensor"},
                                        Elementwise("add"));
  add_structured<structured_sub_Tensor>(library, {"sub.Tensor", "sub.out", "sub_.Tensor"},
                                        Elementwise("sub"));
  add_structured<structured_mul_Tensor>(library, {"mul.Tensor", "mul.out", "mul_.Tensor"},
                                        Elementwise("mul"));
}

}  // namespace pumice::aten
