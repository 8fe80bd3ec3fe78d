// In trained weights, a group's codes follow its zero point and its scale. Read in the wrong order,
// they meet those of another group, and the correlation is gone.
#include "aten/kernels/quantized/int4_packing.h"

#include <torch/library.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <tuple>

#include "aten/core/captured_graph.h"

namespace pumice::aten {
namespace {

constexpr int64_t kTileRows = 8;
constexpr int64_t kTileLanes = 32;
constexpr int64_t kCodesInWord = 8;
constexpr int64_t kSampledGroups = 1024;

// In standard errors. Unrelated numbers correlate so well once in a billion samples.
constexpr double kSignificance = 6;

// A group whose scale is this far below its row's largest is padding, or pruned.
constexpr double kEmptyGroupScale = 1.0 / 64;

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

// NaN if either is constant.
double correlation(const Tensor& xs, const Tensor& ys) {
  const Tensor x = xs.sub(xs.mean()), y = ys.sub(ys.mean());
  return x.mul(y).sum().div(x.norm().mul(y.norm())).item<double>();
}

// A quantity of each code, summed over each [row, group] as either device would group them.
struct GroupSums {
  Tensor here, cuda;

  // `terms` is [tile row, tile, row, lane, word, code]. On CUDA, the words of one index in a row's
  // four lanes hold 32 consecutive weights.
  GroupSums(const Tensor& terms, const Tensor& scales)
      : here(terms.reshape({scales.size(0), scales.size(1), -1}).sum(2)),
        cuda(terms.permute({0, 2, 1, 4, 3, 5}).reshape({here.size(0), here.size(1), -1}).sum(2)) {}
};

// Weights have a mean near 0, so the mean code is near the one that means 0.
bool means_suit_cuda(const Tensor& codes, const Tensor& scales, const Tensor& zeros) {
  const GroupSums sums(codes, scales);
  const Tensor points = zeros.div(scales).neg().nan_to_num(0, 0, 0).clamp(-8, 8);
  const double here = correlation(sums.here, points), cuda = correlation(sums.cuda, points);
  const bool is_significant = cuda * std::sqrt(points.numel()) > kSignificance;
  return is_significant && cuda > 0.5 && 2 * (1 - cuda) < 1 - here;
}

// Symmetric quantization has no zeros to go by. But a row's weights have one variance, so where an
// outlier has raised a group's scale, the codes lie closer together.
bool spreads_suit_cuda(const Tensor& codes, const Tensor& scales) {
  const Tensor is_used = scales.abs().gt(scales.abs().amax(1, true).mul(kEmptyGroupScale));
  const auto row_mean = [&](const Tensor& values) {
    return values.where(is_used, 0).sum(1, true).div(is_used.sum(1, true));
  };
  const auto in_row = [&](const Tensor& values) {
    return values.sub(row_mean(values)).masked_select(is_used);
  };
  const GroupSums sums(codes.sub(8).square(), scales);
  const Tensor variances = scales.square().reciprocal();
  const Tensor expected = in_row(variances.div(row_mean(variances)));
  const double cuda = correlation(in_row(sums.cuda), expected);
  const double lead = cuda - std::max(correlation(in_row(sums.here), expected), 0.0);
  return lead > 0.25 && lead * std::sqrt(expected.numel() / 2) > kSignificance;
}

// In both orders, the first tiles hold the first rows.
bool is_packed_by_cuda(const Tensor& packed, const Tensor& scales_and_zeros) {
  const int64_t tile_rows =
      std::min(packed.size(0), divide_up(kSampledGroups, kTileRows * scales_and_zeros.size(0)));
  const Tensor groups = scales_and_zeros.detach().narrow(1, 0, tile_rows * kTileRows).cpu();
  const Tensor scales = groups.select(2, 0).t().to(at::kDouble);
  const Tensor zeros = groups.select(2, 1).t().to(at::kDouble);
  const Tensor words = packed.narrow(0, 0, tile_rows).cpu().unflatten(2, {kTileRows, -1});
  const Tensor shifts = words.new_full({kCodesInWord}, 4).cumsum(0).sub(4);
  const Tensor codes =
      words.unsqueeze(-1).bitwise_right_shift(shifts).bitwise_and(15).to(at::kDouble);
  return means_suit_cuda(codes, scales, zeros) || spreads_suit_cuda(codes, scales);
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
  TORCH_CHECK(!is_packed_by_cuda(packed, scales_and_zeros),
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
