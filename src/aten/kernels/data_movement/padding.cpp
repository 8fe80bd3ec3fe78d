// Reflection and replication padding, and their gradients. ATen has meta functions for only some.
#include "ops/data_movement/padding/padding.h"

#include <algorithm>

#include "aten/core/structured.h"

namespace pumice::aten {
namespace {

// ATen's own check changes its signature between releases.
void check_input(const Tensor& self, IntArrayRef padding, int64_t rank) {
  TORCH_CHECK(std::ssize(padding) == 2 * rank, "padding size is expected to be ", 2 * rank,
              ", but got: ", padding.size());
  const IntArrayRef sample = self.sizes().slice(self.dim() == rank + 2 ? 1 : 0);
  TORCH_CHECK(std::ssize(sample) == rank + 1 && c10::multiply_integers(sample) > 0, "Expected ",
              rank + 1, "D or ", rank + 2,
              "D (batch mode) tensor with possibly 0 batch size and other non-zero dimensions for "
              "input, but got: ",
              self.sizes());
}

// `padding` lists what comes before and after each dimension, from the last.
template <int kRank, bool kReflects>
at::DimVector padded_sizes(const Tensor& self, IntArrayRef padding) {
  check_input(self, padding, kRank);
  at::DimVector sizes(self.sizes());
  for (int64_t axis = 0; axis < kRank; ++axis) {
    const int64_t dim = self.dim() - 1 - axis;
    const int64_t before = padding[2 * axis];
    const int64_t after = padding[2 * axis + 1];
    TORCH_CHECK(!kReflects || std::max(before, after) < sizes[dim], "Argument #", 4 + 2 * axis,
                ": Padding size should be less than the corresponding input dimension, but got: "
                "padding (",
                before, ", ", after, ") at dimension ", dim, " of input ", self.sizes());
    sizes[dim] += before + after;
  }
  const IntArrayRef spatial = IntArrayRef(sizes).slice(self.dim() - kRank);
  TORCH_CHECK(std::ranges::max(spatial) >= 1, "input ", self.sizes(),
              " is too small. Calculated output ", spatial);
  return sizes;
}

template <int kRank>
at::TensorOptions options_like(const Tensor& self) {
  const bool is_batch = self.dim() == kRank + 2;
  return self.options().memory_format(is_batch ? self.suggest_memory_format()
                                               : at::MemoryFormat::Contiguous);
}

template <int kRank, bool kReflects>
struct Pad : at::impl::MetaBase {
  void meta(const Tensor& self, IntArrayRef padding) {
    set_output_raw_strided(0, padded_sizes<kRank, kReflects>(self, padding), {},
                           options_like<kRank>(self));
  }
};

template <int kRank, bool kReflects>
struct PadBackward : at::impl::MetaBase {
  void meta(const Tensor& grad, const Tensor& self, IntArrayRef padding) {
    const at::DimVector sizes = padded_sizes<kRank, kReflects>(self, padding);
    TORCH_CHECK(grad.sizes() == IntArrayRef(sizes),
                "grad_output sizes unexpected. Expected: ", IntArrayRef(sizes),
                ", Got: ", grad.sizes());
    TORCH_CHECK(grad.scalar_type() == self.scalar_type(), "expected scalar type ",
                self.scalar_type(), " but found ", grad.scalar_type());
    set_output_raw_strided(0, self.sizes(), {}, options_like<kRank>(self));
  }
};

void run(decltype(&ops::pad) function, bool reflects, const Tensor& from, IntArrayRef amounts,
         const Tensor& to) {
  ops::Padding padding{reflects, {}};
  for (size_t i = amounts.size(); i > 0; i -= 2) padding.before.push_back(amounts[i - 2]);
  const auto batch_of = [&](const Tensor& tensor) {
    const ops::View view = view_of(tensor);
    return view.rank() == padding.before.size() + 2 ? view : view.unsqueezed(0);
  };
  function(gpu_of(from), batch_of(from), padding, batch_of(to));
}

template <int kRank, bool kReflects>
void add_padding(torch::Library& library, Overloads forward, Overloads backward) {
  add_structured<Pad<kRank, kReflects>>(
      library, forward, [](const Tensor& self, IntArrayRef padding, const Tensor& out) {
        run(ops::pad, kReflects, self, padding, out);
      });
  add_structured<PadBackward<kRank, kReflects>>(library, backward,
                                                [](const Tensor& grad, const Tensor& /*self*/,
                                                   IntArrayRef padding, const Tensor& grad_input) {
                                                  run(ops::pad_backward, kReflects, grad, padding,
                                                      grad_input);
                                                });
}

}  // namespace

#define ADD_PADDING(name, rank, reflects)                     \
  add_padding<rank, reflects>(library, {#name, #name ".out"}, \
                              {#name "_backward", #name "_backward.grad_input"})

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  ADD_PADDING(reflection_pad1d, 1, true);
  ADD_PADDING(reflection_pad2d, 2, true);
  ADD_PADDING(reflection_pad3d, 3, true);
  ADD_PADDING(replication_pad1d, 1, false);
  ADD_PADDING(replication_pad2d, 2, false);
  ADD_PADDING(replication_pad3d, 3, false);
}

}  // namespace pumice::aten
