// A trained group of weights has a mean near 0, so its mean code rises with -zero / scale. Read in
// the wrong order, codes meet another group's zero, and that correlation is gone.
#include "aten/kernels/quantized/int4_packing.h"

#include <torch/library.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <tuple>
#include <vector>

#include "aten/core/captured_graph.h"

namespace pumice::aten {
namespace {

constexpr int64_t kTileRows = 8;
constexpr int64_t kTileLanes = 32;
constexpr int64_t kCodesInWord = 8;
constexpr int64_t kSampledGroups = 1024;

// In standard errors. Unrelated numbers correlate so well once in a billion samples.
constexpr double kSignificance = 6;

// A weak reference keeps a storage's address from being reused, but not its memory.
class PassedTensors {
 public:
  bool contains(const Tensor& tensor) {
    const std::scoped_lock lock(mutex_);
    return storages_.contains(key_of(tensor));
  }

  void add(const Tensor& tensor) {
    const std::scoped_lock lock(mutex_);
    if (storages_.size() >= next_sweep_) {
      std::erase_if(storages_, [](const auto& entry) { return entry.second.expired(); });
      next_sweep_ = 2 * storages_.size() + 1;
    }
    storages_.emplace(key_of(tensor), tensor.storage().getWeakStorageImpl());
  }

 private:
  using Key = std::tuple<const c10::StorageImpl*, int64_t, int64_t>;

  static Key key_of(const Tensor& tensor) {
    const int64_t version = tensor.is_inference() ? 0 : tensor._version();
    return {tensor.storage().unsafeGetStorageImpl(), tensor.storage_offset(), version};
  }

  std::mutex mutex_;
  std::map<Key, c10::weak_intrusive_ptr<c10::StorageImpl>> storages_;
  size_t next_sweep_ = 0;
};

PassedTensors& passed() {
  static PassedTensors tensors;
  return tensors;
}

double sum_of_codes(uint32_t word) {
  uint32_t sum = 0;
  for (; word != 0; word >>= 4U) sum += word & 15U;
  return sum;
}

// NaN if either is constant.
double correlation(const std::vector<double>& xs, const std::vector<double>& ys) {
  double x = 0, y = 0, xx = 0, yy = 0, xy = 0;
  for (size_t i = 0; i < xs.size(); ++i) {
    x += xs[i];
    y += ys[i];
    xx += xs[i] * xs[i];
    yy += ys[i] * ys[i];
    xy += xs[i] * ys[i];
  }
  const auto n = static_cast<double>(xs.size());
  return (n * xy - x * y) / std::sqrt((n * xx - x * x) * (n * yy - y * y));
}

// The code that means 0 in each group, less 8, row by row.
std::vector<double> zero_points(const Tensor& scales_and_zeros, int64_t rows) {
  const Tensor host = scales_and_zeros.detach()
                          .narrow(1, 0, rows)
                          .cpu()
                          .transpose(0, 1)
                          .to(at::kDouble)
                          .contiguous();
  const auto* pairs = host.const_data_ptr<double>();
  std::vector<double> points(host.numel() / 2);
  for (size_t i = 0; i < points.size(); ++i) {
    const double point = -pairs[2 * i + 1] / pairs[2 * i];
    points[i] = std::isfinite(point) ? std::clamp(point, -8.0, 8.0) : 0;
  }
  return points;
}

// In both orders, the first tiles hold the first rows.
bool is_packed_by_cuda(const Tensor& packed, int64_t group, const Tensor& scales_and_zeros) {
  const int64_t groups_in_row = scales_and_zeros.size(0);
  const int64_t tiles =
      std::min(packed.size(0), divide_up(kSampledGroups, kTileRows * groups_in_row));
  const std::vector<double> points = zero_points(scales_and_zeros, tiles * kTileRows);
  const Tensor host = packed.narrow(0, 0, tiles).cpu().contiguous();
  const auto* words = host.const_data_ptr<int32_t>();

  std::vector<double> as_here(points.size()), as_cuda(points.size());
  for (int64_t i = 0; i < host.numel(); ++i) {
    const double sum = sum_of_codes(static_cast<uint32_t>(words[i]));
    as_here.at(i * kCodesInWord / group) += sum;
    // A row has four lanes of a tile, whose words of one index hold 32 consecutive weights.
    const int64_t lane_words = host.size(3), lane = i / lane_words, tile = lane / kTileLanes;
    const int64_t row = tile / host.size(1) * kTileRows + lane % kTileLanes / 4;
    const int64_t column = 32 * (tile % host.size(1) * lane_words + i % lane_words);
    as_cuda.at(row * groups_in_row + column / group) += sum;
  }
  const double here = correlation(as_here, points), cuda = correlation(as_cuda, points);
  const bool is_significant = cuda * std::sqrt(points.size()) > kSignificance;
  return is_significant && cuda > 0.5 && 2 * (1 - cuda) < 1 - here;
}

bool fit_each_other(const Tensor& packed, int64_t group, const Tensor& scales_and_zeros) {
  const IntArrayRef sizes = scales_and_zeros.sizes();
  return packed.scalar_type() == at::kInt && packed.dim() == 4 && packed.numel() > 0 &&
         packed.size(2) == kTileLanes && sizes.size() == 3 && sizes[2] == 2 &&
         sizes[1] == packed.size(0) * kTileRows && group > 0 &&
         sizes[0] * sizes[1] * group == packed.numel() * kCodesInWord;
}

}  // namespace

void note_own_packing(const Tensor& packed) { passed().add(packed); }

void refuse_cuda_packing(const Tensor& packed, int64_t group, const Tensor& scales_and_zeros) {
  if (!fit_each_other(packed, group, scales_and_zeros) || passed().contains(packed)) return;
  if (packed.is_privateuseone() && is_capturing(packed.device().index()))
    return;  // which may not wait
  TORCH_CHECK(!is_packed_by_cuda(packed, group, scales_and_zeros),
              "_weight_int4pack_mm: this weight was packed on CUDA, in an order that differs from "
              "this device's; pack it again here, or load it as a tensor of torchao");
  passed().add(packed);
}

// For graphs, whose calls do not pass through the eager kernel.
TORCH_LIBRARY_FRAGMENT(pumice, library) {
  library.def("refuse_cuda_packing(Tensor packed, int group, Tensor scales_and_zeros) -> ()",
              torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, refuse_cuda_packing));
}

}  // namespace pumice::aten
