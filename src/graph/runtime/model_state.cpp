#include "graph/runtime/model_state.h"

#include "gpu/memory/transfer.h"
#include "ops/elementwise/elementwise.h"

namespace pumice::graph {

InitialState::InitialState(const Archive& archive) {
  for (const Value& value : archive.signature().state()) {
    layouts_.push_back(ops::View::contiguous({}, value.dtype, value.evaluate_sizes({})));
  }
  for (const std::string& entry : archive.state_entries()) {
    bytes_.push_back(archive.zip().read(entry));
  }
}

std::vector<OwnedView> InitialState::upload(gpu::Device& device) const {
  std::vector<OwnedView> tensors;
  tensors.reserve(layouts_.size());
  for (size_t i = 0; i < layouts_.size(); ++i) {
    const ops::View& view = tensors.emplace_back(allocate_like(device, layouts_[i])).view;
    if (bytes_[i].empty()) {
      ops::fill(device, view, 0);
    } else {
      gpu::upload(device, bytes_[i].data(), {view.data, std::ssize(bytes_[i])});
    }
  }
  return tensors;
}

}  // namespace pumice::graph
