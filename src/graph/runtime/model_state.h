// The buffers that an exported model changes, such as a key-value cache.
#pragma once

#include <mutex>

#include "graph/runtime/owned_view.h"
#include "graph/serialization/archive.h"
#include "ops/random/random.h"

namespace pumice::graph {

// What every state of a model starts as. It stays on the host.
class InitialState {
 public:
  explicit InitialState(const Archive& archive);

  // Row-major views, whose `data` means nothing.
  const std::vector<ops::View>& layouts() const { return layouts_; }

  std::vector<OwnedView> upload(gpu::Device& device) const;

 private:
  std::vector<ops::View> layouts_;
  std::vector<std::string> bytes_;  // empty for zeros
};

struct ModelState {
  // Held while a run or a reset is queued. The stream then keeps them in that order.
  std::mutex mutex;

  std::vector<OwnedView> tensors;  // empty until the first run
  ops::PhiloxState philox = {};
};

}  // namespace pumice::graph
