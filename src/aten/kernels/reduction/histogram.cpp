// histogram and histogramdd. ATen's own functions check the arguments, and call a stub with the
// edges of the bins.
#include <ATen/Context.h>
#include <ATen/native/Histogram.h>
#include <ATen/ops/_histogramdd_bin_edges_native.h>
#include <ATen/ops/_histogramdd_from_bin_tensors_native.h>
#include <ATen/ops/histogram_native.h>
#include <ATen/ops/stack.h>

#include "aten/core/kernel.h"
#include "aten/core/optional_tensor.h"
#include "ops/reduction/histogram/histogramdd.h"

namespace pumice::aten {
namespace {

using Range = std::optional<at::ArrayRef<double>>;

void check_dtype(const Tensor& self) {
  TORCH_CHECK_NOT_IMPLEMENTED(self.is_floating_point(), "\"histogram\" not implemented for '",
                              self.scalar_type(), "'");
}

// A row for each point.
Tensor points_of(const Tensor& self) {
  TORCH_CHECK(self.dim() >= 2, "torch.histogramdd: input tensor should have at least 2 dimensions");
  return self.flatten(0, -2);
}

void count_points(const Tensor& self, const OptionalTensor& weight, bool is_density, Tensor& out,
                  const at::TensorList& edges) {
  check_dtype(self);
  const Tensor points = points_of(self);
  const Tensor weights = is_given(weight) ? weight->flatten() : Tensor();
  ops::HistogramInputs inputs{.points = view_of(points),
                              .edges = {},
                              .weights = view_of(OptionalTensor(weights)),
                              .is_density = is_density,
                              .is_ordered = at::globalContext().deterministicAlgorithms()};
  for (const Tensor& axis : edges) inputs.edges.push_back(view_of(axis));
  ops::histogramdd(gpu_of(self), inputs, view_of(out));
}

// Without a range, this waits for the points' extremes. The CPU then spaces the edges, because the
// last bit of an edge decides the bin of every point that lies on it.
std::vector<Tensor> even_edges(const Tensor& self, IntArrayRef bins, Range range,
                               const OptionalTensor& /*weight*/, bool /*is_density*/) {
  check_dtype(self);
  const Tensor points = points_of(self);
  Tensor extremes;
  if (!range && points.numel() > 0) {
    extremes = at::stack({points.amin(0), points.amax(0)}, 1).cpu().to(at::kDouble);
    range = at::ArrayRef(extremes.const_data_ptr<double>(), extremes.numel());
  }
  const Tensor no_points = points.new_empty({0, points.size(1)}, points.options().device(at::kCPU));
  std::vector<Tensor> edges = at::native::histogramdd_bin_edges(no_points, bins, range);
  for (Tensor& axis : edges) axis = axis.to(self.device());
  return edges;
}

Tensor histogramdd_of_edges(const Tensor& self, at::TensorList edges, const OptionalTensor& weight,
                            bool is_density) {
  return at::native::_histogramdd(self, edges, weight, is_density);
}

Tensor histogramdd(const Tensor& self, IntArrayRef bins, Range range, const OptionalTensor& weight,
                   bool is_density) {
  return histogramdd_of_edges(self, even_edges(self, bins, range, {}, false), weight, is_density);
}

std::tuple<Tensor&, Tensor&> histogram_of_edges_out(const Tensor& self, const Tensor& edges,
                                                    const OptionalTensor& weight, bool is_density,
                                                    Tensor& out, Tensor& edges_out) {
  return at::native::histogram_out(self, edges, weight, is_density, out, edges_out);
}

std::tuple<Tensor, Tensor> histogram_of_edges(const Tensor& self, const Tensor& edges,
                                              const OptionalTensor& weight, bool is_density) {
  return at::native::histogram(self, edges, weight, is_density);
}

Tensor edges_of_all(const Tensor& self, int64_t bins, Range range) {
  TORCH_CHECK(bins > 0, "torch.histogram(): bins must be > 0, but got ", bins, " for dimension 0");
  return even_edges(self.reshape({self.numel(), 1}), bins, range, {}, false)[0];
}

std::tuple<Tensor&, Tensor&> histogram_out(const Tensor& self, int64_t bins, Range range,
                                           const OptionalTensor& weight, bool is_density,
                                           Tensor& out, Tensor& edges_out) {
  const Tensor edges = edges_of_all(self, bins, range);
  return histogram_of_edges_out(self, edges, weight, is_density, out, edges_out);
}

std::tuple<Tensor, Tensor> histogram(const Tensor& self, int64_t bins, Range range,
                                     const OptionalTensor& weight, bool is_density) {
  return histogram_of_edges(self, edges_of_all(self, bins, range), weight, is_density);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  at::native::histogramdd_stub.set_privateuse1_dispatch_ptr(count_points);
  add_kernel(library, "histogram.bin_ct", histogram);
  add_kernel(library, "histogram.bin_ct_out", histogram_out);
  add_kernel(library, "histogram.bins_tensor", histogram_of_edges);
  add_kernel(library, "histogram.bins_tensor_out", histogram_of_edges_out);
  add_kernel(library, "_histogramdd_bin_edges", even_edges);
  add_kernel(library, "_histogramdd_from_bin_cts", histogramdd);
  add_kernel(library, "_histogramdd_from_bin_tensors", histogramdd_of_edges);
}

}  // namespace pumice::aten
