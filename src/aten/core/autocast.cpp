// Automatic mixed precision, by the lists that PyTorch keeps for CUDA.
#include <ATen/autocast_mode.h>

namespace pumice::aten {
namespace {

void refuse_binary_cross_entropy(const c10::OperatorHandle& /*op*/, torch::jit::Stack* /*stack*/) {
  TORCH_CHECK(false,
              "torch.nn.functional.binary_cross_entropy and torch.nn.BCELoss are unsafe to "
              "autocast: their gradients can overflow 16 bits. Pass logits to "
              "binary_cross_entropy_with_logits or BCEWithLogitsLoss instead.");
}

}  // namespace

// CUDA casts these one level down, where it calls cuDNN.
#define FOR_ALL_RECURRENT_NETWORKS(_) \
  _(lstm, input)                      \
  _(lstm, data)                       \
  _(gru, input)                       \
  _(gru, data)                        \
  _(rnn_tanh, input)                  \
  _(rnn_tanh, data)                   \
  _(rnn_relu, input)                  \
  _(rnn_relu, data)

#define IN_16_BITS(...) KERNEL_PRIVATEUSEONE(__VA_ARGS__, lower_precision_fp)
#define IN_FLOAT32(...) KERNEL_PRIVATEUSEONE(__VA_ARGS__, fp32)
#define INTO_FLOAT32(...) KERNEL_PRIVATEUSEONE(__VA_ARGS__, fp32_set_opt_dtype)
#define IN_WIDEST_DTYPE(...) KERNEL_PRIVATEUSEONE(__VA_ARGS__, promote)

TORCH_LIBRARY_IMPL(_, AutocastPrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFallthrough());
}

// PyTorch's macros expect the library to be called `m`, and its types to be in scope.
TORCH_LIBRARY_IMPL(aten, AutocastPrivateUse1, m) {
  using namespace at;
  AT_FORALL_LOWER_PRECISION_FP(IN_16_BITS)
  FOR_ALL_RECURRENT_NETWORKS(IN_16_BITS)
  AT_FORALL_FP32(IN_FLOAT32)
  AT_FORALL_FP32_SET_OPT_DTYPE(INTO_FLOAT32)
  AT_FORALL_DIFFERENT_REDISPATCH_SIGNATURE(KERNEL_DIFFERENT_REDISPATCH_SIGNATURE_PRIVATEUSEONE)
  AT_FORALL_PROMOTE(IN_WIDEST_DTYPE)
  m.impl("binary_cross_entropy",
         torch::CppFunction::makeFromBoxedFunction<&refuse_binary_cross_entropy>());
}

}  // namespace pumice::aten
