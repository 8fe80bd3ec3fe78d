// Embedding tables: looking rows up, singly or in bags, and their gradients.
#include <ATen/ops/_embedding_bag_backward_native.h>
#include <ATen/ops/linalg_vector_norm.h>

#include "aten/core/iterator.h"
#include "aten/core/kernel.h"
#include "aten/core/optional_tensor.h"
#include "aten/kernels/indexing/selection.h"
#include "ops/reduction/segments/segments.h"

namespace pumice::aten {
namespace {

using ops::Combine;

void check_indices(const char* name, const Tensor& indices) {
  TORCH_CHECK(is_index_type(indices),
              "Expected tensor for argument 'indices' to have one of the following scalar types: "
              "Long, Int; but got ",
              indices.toString(), " instead (while checking arguments for ", name, ")");
}

// Gathers rows of a matrix. The `skipped` index gives a row of zeros.
Tensor rows_of(const Tensor& matrix, const Tensor& indices, std::optional<int64_t> skipped = {}) {
  const ops::View table = view_of(matrix);
  ops::Selection rows = slices_at(table, 0, view_of(indices));
  rows.skipped = skipped;
  Tensor out = empty({rows.sizes.begin(), rows.sizes.end()}, matrix.options());
  ops::gather(gpu_of(matrix), table, rows, view_of(out));
  return out;
}

std::optional<int64_t> padding_row(int64_t padding_idx) {
  return padding_idx >= 0 ? std::optional(padding_idx) : std::nullopt;
}

// ATen's own embedding goes through reshape, index_select and view, which is most of a small call's
// time.
Tensor embedding(const Tensor& weight, const Tensor& indices, int64_t /*padding_idx*/,
                 bool /*scale_grad_by_freq*/, bool /*sparse*/) {
  TORCH_CHECK(weight.dim() == 2, "'weight' must be 2-D");
  check_indices("embedding", indices);
  return rows_of(weight, indices);
}

at::ScalarType wide_type_of(const Tensor& tensor) {
  return c10::promoteTypes(tensor.scalar_type(), at::kFloat);
}

// A table of zeros to add up the gradient in. It is at least float32, so that its sums are rounded
// once.
Tensor zero_table(int64_t rows, const Tensor& gradient) {
  Tensor table = empty({rows, gradient.size(-1)}, gradient.options().dtype(wide_type_of(gradient)));
  ops::fill(gpu_of(table), view_of(table), 0);
  return table;
}

Tensor embedding_backward(const Tensor& gradient, const Tensor& indices, int64_t num_weights,
                          int64_t padding_idx, bool scale_grad_by_freq) {
  check_indices("embedding_backward", indices);
  const Tensor sums = zero_table(num_weights, gradient);
  const ops::View table = view_of(sums);
  ops::Selection rows = slices_at(table, 0, view_of(indices));
  rows.skipped = padding_row(padding_idx);
  const Tensor source = gradient.reshape({rows.sizes.begin(), rows.sizes.end()});
  ops::scatter(gpu_of(sums), table, rows, view_of(source),
               {.combine = scale_grad_by_freq ? Combine::kMean : Combine::kSum,
                .includes_table = !scale_grad_by_freq,
                .is_ordered = wants_determinism()});
  return sums.to(gradient.scalar_type());
}

// A row that is named twice is written twice, with the same values.
Tensor& embedding_renorm_(Tensor& self, const Tensor& indices, double max_norm, double norm_type) {
  static const Elementwise cap_norm("cap_norm");
  TORCH_CHECK(self.dim() == 2, "embedding_renorm_: expected a 2-dimensional tensor, but got ",
              self.dim(), " dimensions");
  check_indices("embedding_renorm_", indices);
  const ops::View table = view_of(self);
  ops::Selection named = slices_at(table, 0, view_of(indices));
  named.wraps = true;
  const Tensor rows = empty({named.sizes.begin(), named.sizes.end()}, self.options());
  if (rows.numel() == 0) return self;
  ops::gather(gpu_of(self), table, named, view_of(rows));
  const Tensor norms = at::linalg_vector_norm(rows, norm_type, -1, true, wide_type_of(self));
  cap_norm.into(rows, wide_type_of(self), rows, norms, at::Scalar(max_norm));
  ops::scatter(gpu_of(self), table, named, view_of(rows));
  return self;
}

Combine combine_of_mode(int64_t mode) {
  constexpr std::array kModes{Combine::kSum, Combine::kMean, Combine::kMaximum};
  TORCH_CHECK(mode >= 0 && mode < std::ssize(kModes), "embedding_bag: there is no mode ", mode);
  return kModes[mode];
}

void check_bags(const Tensor& weight, const Tensor& indices, const Tensor& offsets, Combine combine,
                const std::optional<Tensor>& sample_weights) {
  TORCH_CHECK(weight.dim() == 2, "weight has to be a 2D Tensor, but got Tensor of dimension ",
              weight.dim());
  TORCH_CHECK(weight.is_floating_point(),
              "embedding_bag: expected a floating-point weight, but got ", weight.scalar_type());
  TORCH_CHECK(indices.dim() == 1 && offsets.dim() == 1,
              "embedding_bag: indices and offsets have to be 1D Tensors");
  check_indices("embedding_bag", indices);
  check_indices("embedding_bag", offsets);
  if (!sample_weights || !sample_weights->defined()) return;
  TORCH_CHECK(combine == Combine::kSum,
              "embedding_bag: per_sample_weights only supported with mode='sum'");
  TORCH_CHECK(sample_weights->scalar_type() == weight.scalar_type() &&
                  sample_weights->sizes() == indices.sizes(),
              "embedding_bag: expected per_sample_weights to have the type of weight and the shape "
              "of indices");
}

// Returns the bags, the bag of each index, the size of each bag, and the rows of the maxima. The
// last three have CUDA's shapes, which are what a traced graph expects.
std::tuple<Tensor, Tensor, Tensor, Tensor> embedding_bag(
    const Tensor& weight, const Tensor& indices, const Tensor& offsets, bool /*scale_grad_by_freq*/,
    int64_t mode, bool /*sparse*/, const std::optional<Tensor>& sample_weights,
    bool include_last_offset, int64_t padding_idx) {
  const Combine combine = combine_of_mode(mode);
  check_bags(weight, indices, offsets, combine, sample_weights);
  const int64_t count = offsets.numel() - (include_last_offset ? 1 : 0);
  TORCH_CHECK(count >= 0, "include_last_offset: number of offset should be at least 1");
  const at::TensorOptions index_options =
      weight.options().dtype(c10::promoteTypes(indices.scalar_type(), offsets.scalar_type()));
  Tensor bounds = offsets;
  if (!include_last_offset) {
    bounds = empty({count + 1}, index_options).fill_(indices.numel());
    bounds.narrow(0, 0, count).copy_(offsets);
  }
  const Tensor out = empty({count, weight.size(1)}, weight.options());
  const Tensor bag_ids = empty(indices.sizes(), index_options);
  const Tensor sizes = empty(offsets.sizes(), index_options).zero_();
  const Tensor max_indices =
      combine == Combine::kMaximum ? empty(out.sizes(), index_options) : empty({0}, index_options);
  gpu::Device& device = gpu_of(weight);
  ops::write_segment_ids(device, view_of(bounds), /*must_cover=*/count > 0 && !include_last_offset,
                         view_of(bag_ids));
  ops::reduce_bags(device,
                   {view_of(weight), view_of(indices), view_of(bounds), view_of(sample_weights),
                    padding_idx, combine},
                   view_of(out), view_of(sizes), view_of(max_indices));
  return {out, bag_ids, sizes, max_indices};
}

Tensor embedding_bag_backward(const Tensor& gradient, const Tensor& indices, const Tensor& bag_ids,
                              const Tensor& sizes, const Tensor& max_indices, int64_t num_weights,
                              bool scale_grad_by_freq, int64_t mode,
                              const std::optional<Tensor>& sample_weights, int64_t padding_idx) {
  TORCH_CHECK(gradient.dim() == 2, "embedding_bag: expected a 2D gradient");
  const Combine combine = combine_of_mode(mode);
  if (combine == Combine::kMaximum) {
    TORCH_CHECK(max_indices.sizes() == gradient.sizes(),
                "embedding_bag: expected maximum_indices to have the gradient's shape");
    const Tensor sums = zero_table(num_weights, gradient);
    ops::Selection selection = ops::Selection::of_elements({view_of(max_indices), 0});
    selection.skipped = -1;
    ops::scatter(gpu_of(sums), view_of(sums), selection, view_of(gradient),
                 {.combine = Combine::kSum, .is_ordered = wants_determinism()});
    return sums.to(gradient.scalar_type());
  }
  Tensor of_bags = gradient.to(wide_type_of(gradient));
  if (combine == Combine::kMean) {
    of_bags = of_bags.div(sizes.narrow(0, 0, gradient.size(0)).clamp_min(1).unsqueeze(1));
  }
  const Tensor of_rows = rows_of(of_bags, bag_ids, -1);
  if (is_given(sample_weights)) of_rows.mul_(sample_weights->unsqueeze(1));
  return embedding_backward(of_rows, indices, num_weights, padding_idx, scale_grad_by_freq)
      .to(gradient.scalar_type());
}

Tensor embedding_bag_sample_weights_backward(const Tensor& gradient, const Tensor& weight,
                                             const Tensor& indices, const Tensor& /*offsets*/,
                                             const Tensor& bag_ids, int64_t mode,
                                             int64_t padding_idx) {
  TORCH_CHECK(combine_of_mode(mode) == Combine::kSum,
              "embedding_bag_backward: per_sample_weights only supported for mode='sum'");
  return rows_of(gradient.to(wide_type_of(gradient)), bag_ids, -1)
      .mul_(rows_of(weight, indices, padding_row(padding_idx)))
      .sum(-1)
      .to(gradient.scalar_type());
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "embedding", embedding);
  add_kernel(library, "embedding_dense_backward", embedding_backward);
  add_kernel(library, "embedding_renorm_", embedding_renorm_);
  add_kernel(library, "_embedding_bag", embedding_bag);
  add_kernel(library, "_embedding_bag_forward_only", embedding_bag);
  library.impl("_embedding_bag_backward", at::native::_embedding_bag_backward_symint);
  add_kernel(library, "_embedding_bag_dense_backward", embedding_bag_backward);
  add_kernel(library, "_embedding_bag_per_sample_weights_backward",
             embedding_bag_sample_weights_backward);
}

}  // namespace pumice::aten
