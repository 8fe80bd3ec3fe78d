// In trained weights, a group's codes follow its zero point and its scale. Read in the wrong order,
// they meet those of another group, and the correlation is gone.
#include "aten/kernels/quantized/int4_packing.h"

#include <ATen/ops/arange.h>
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
constexpr int64_t kSampledGroups = 4096;

// In standard errors. Unrelated numbers correlate so well once in a billion samples.
constexpr double kSignificance = 6;

// Groups are not quite independent, so CUDA's order must also lead by this much.
constexpr double kMinLead = 0.4;

// In fewer, the codes' spread follows the scale by chance too often.
constexpr int64_t kMinGroupsForSpread = 256;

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

// Of each [row, group], as either device would group the codes.
struct GroupSums {
  Tensor here, cuda;
};

// What is left of each [row, group] without the means of its row and column. A pattern that every
// row repeats, such as padding, would look significant in either order.
Tensor residuals(Tensor values, const Tensor& is_used) {
  for (const int64_t dim : {0, 1}) {
    if (values.size(dim) == 1) continue;
    values = values.where(is_used, 0);
    values = values.sub(values.sum(dim, true).div(is_used.sum(dim, true)));
  }
  return values.masked_select(is_used);
}

// NaN if either is constant.
double correlation(const Tensor& xs, const Tensor& ys, const Tensor& is_used) {
  const Tensor x = residuals(xs, is_used), y = residuals(ys, is_used);
  return x.dot(y).div(x.norm().mul(y.norm())).item<double>();
}

// `terms` is [tile row, tile, row, lane, word, code]. On CUDA, the words of one index in a row's
// four lanes hold 32 consecutive weights.
GroupSums sum_groups(const Tensor& terms, IntArrayRef groups) {
  const Tensor words = terms.sum(-1, false, at::kInt).to(at::kDouble);
  const auto sum = [&](const Tensor& in_order) {
    return in_order.reshape({groups[0], groups[1], -1}).sum(2);
  };
  return {sum(words), sum(words.permute({0, 2, 1, 4, 3}))};
}

// In both orders, the first tiles hold the first rows.
bool is_packed_by_cuda(const Tensor& packed, const Tensor& scales_and_zeros) {
  const int64_t tile_rows =
      std::min(packed.size(0), divide_up(kSampledGroups, kTileRows * scales_and_zeros.size(0)));
  const Tensor groups = scales_and_zeros.detach().narrow(1, 0, tile_rows * kTileRows).cpu();
  const Tensor scales = groups.select(2, 0).t().to(at::kDouble);
  const Tensor zeros = groups.select(2, 1).t().to(at::kDouble);
  const Tensor words = packed.narrow(0, 0, tile_rows).cpu().unflatten(2, {kTileRows, -1});
  const Tensor shifts = at::arange(0, 4 * kCodesInWord, 4, words.options());
  const Tensor codes = words.unsqueeze(-1).bitwise_right_shift(shifts).bitwise_and(15);
  const Tensor sizes = scales.abs();
  const Tensor is_used = sizes.gt(sizes.amax(1, true).mul(kEmptyGroupScale));
  const auto used = is_used.sum().item<int64_t>();

  // A correlation of either sign speaks for this device's order.
  double here = 0, cuda = 0;
  const auto weigh = [&](const GroupSums& found, const Tensor& expected) {
    here = std::fmax(here, std::abs(correlation(found.here, expected, is_used)));
    cuda = std::fmax(cuda, correlation(found.cuda, expected, is_used));
  };
  // Weights have a mean near 0, so the mean code is near the one that means 0.
  weigh(sum_groups(codes, scales.sizes()), zeros.div(scales).neg().clamp(-8, 8));
  // Symmetric quantization has no such zeros. But where an outlier has raised a group's scale, its
  // codes lie closer together.
  if (used >= kMinGroupsForSpread) {
    const GroupSums squares = sum_groups(codes.sub(8).square(), scales.sizes());
    weigh({squares.here.log1p(), squares.cuda.log1p()}, sizes.log().neg());
  }
  return cuda - here > std::max(kMinLead, kSignificance / std::sqrt(used));
}

bool fit_each_other(const Tensor& packed, int64_t group, const Tensor& scales_and_zeros) {
  const IntArrayRef sizes = scales_and_zeros.sizes();
  return packed.scalar_type() == at::kInt && packed.dim() == 4 && packed.numel() > 0 &&
         packed.size(2) == kTileLanes && sizes.size() == 3 && sizes[2] == 2 &&
         sizes[1] == packed.size(0) * kTileRows && group > 0 && group % 32 == 0 &&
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
