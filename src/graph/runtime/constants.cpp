#include "graph/runtime/constants.h"

#include <map>
#include <set>
#include <variant>

#include "gpu/base/arithmetic.h"
#include "gpu/memory/transfer.h"
#include "graph/planner/plan.h"

namespace pumice::graph {
namespace {

constexpr int64_t kMaxSlabBytes = 512 * kMiB;

// What takes memory: an entry of the file, which tied weights share, or a value that a step makes.
using Item = std::variant<std::string, int>;

struct Memory {
  std::shared_ptr<gpu::Buffer> buffer;
  gpu::Pointer begin;
};

// What the model keeps is packed in slabs of its own. Among the weights that are freed once folded,
// it would pin their blocks and leave holes that nothing fits.
class Loader {
 public:
  Loader(gpu::Device& device, const Archive& archive, const Folding& folding)
      : device_(device), archive_(archive), once_{.values = archive.graph().values} {
    auto value = archive.graph().inputs.end() - std::ssize(archive.weights());
    for (const Archive::Weight& weight : archive.weights()) weights_[*value++] = &weight;
    for (const FoldingStep& step : folding.steps) {
      for (const Output& output : step.outputs) made_.insert(output.value);
    }
  }

  void reserve(std::span<const int> kept) {
    std::set<Item> items;
    for (const int value : kept) {
      items.insert(made_.contains(value) ? Item(value) : Item(weights_.at(value)->entry));
    }
    const int64_t limit = std::min(kMaxSlabBytes, device_.capabilities().buffer_bytes);
    for (auto item = items.begin(); item != items.end();) {
      std::map<Item, int64_t> offsets;
      int64_t bytes = 0;
      for (; item != items.end() && (bytes == 0 || bytes + size_of(*item) <= limit); ++item) {
        offsets[*item] = bytes;
        bytes += size_of(*item);
      }
      const Memory slab = allocate(bytes);
      for (const auto& [one, offset] : offsets) reserved_[one] = {slab.buffer, slab.begin + offset};
    }
  }

  // Leaves the allocator one block for what will be freed, where it would add one at each new size.
  void prime_cache(std::span<const FoldingStep> steps) {
    int64_t most = 0;
    for (const FoldingStep& step : steps) {
      for (const int value : step.inputs) {
        const auto weight = weights_.find(value);
        if (weight != weights_.end() && !reserved_.contains(weight->second->entry)) {
          most = std::max(most, size_of(weight->second->entry));
        }
      }
    }
    allocate(most);
  }

  void run(const FoldingStep& step) {
    once_.inputs = step.inputs;
    once_.nodes = step.nodes;
    once_.outputs = step.outputs;
    std::vector<View> inputs;
    inputs.reserve(step.inputs.size());
    for (const int value : step.inputs) inputs.push_back(get(value).view);
    const Plan plan(device_, once_, inputs, {});
    std::vector<Memory> outputs;
    std::vector<gpu::Pointer> pointers;
    pointers.reserve(step.outputs.size());
    for (const Output& output : step.outputs) {
      pointers.push_back(outputs.emplace_back(memory_for(output.value)).begin);
    }
    plan.run(inputs, pointers);
    for (size_t i = 0; i < outputs.size(); ++i) {
      OwnedView& made = held_[step.outputs[i].value] = {outputs[i].buffer, plan.outputs()[i]};
      made.view.data = pointers[i];
    }
    for (const int value : step.last_uses) held_.erase(value);
  }

  // A weight is uploaded only when it is first asked for.
  const OwnedView& get(int number) {
    if (held_.contains(number)) return held_[number];
    const Archive::Weight& weight = *weights_.at(number);
    const Memory memory = upload(weight.entry);
    const Value& value = once_.values[number];
    return held_[number] = {memory.buffer,
                            {memory.begin + weight.offset * bytes_of(value.dtype), value.dtype,
                             value.evaluate_sizes({}), weight.strides}};
  }

 private:
  int64_t size_of(const Item& item) const {
    int64_t bytes = 0;
    if (const int* number = std::get_if<int>(&item)) {
      const Value& value = once_.values[*number];
      bytes = value.evaluate_sizes({}).product() * bytes_of(value.dtype);
    } else {
      bytes = static_cast<int64_t>(archive_.zip().entry(std::get<std::string>(item)).size);
    }
    return round_up(bytes, gpu::Allocator::kAlignment);
  }

  Memory allocate(int64_t bytes) const {
    const auto buffer = std::make_shared<gpu::Buffer>(device_.memory().allocate(bytes));
    return {buffer, buffer->pointer()};
  }

  Memory memory_for(const Item& item) const {
    const auto found = reserved_.find(item);
    return found != reserved_.end() ? found->second : allocate(size_of(item));
  }

  Memory upload(const std::string& entry) {
    auto& [buffer, begin] = uploaded_[entry];
    if (!buffer.expired()) return {buffer.lock(), begin};
    const Memory memory = memory_for(entry);
    archive_.zip().read_in_pieces(entry, [&](uint64_t offset, std::string_view piece) {
      gpu::upload(device_, piece.data(),
                  {memory.begin + static_cast<int64_t>(offset), std::ssize(piece)});
    });
    buffer = memory.buffer;
    begin = memory.begin;
    return memory;
  }

  gpu::Device& device_;
  const Archive& archive_;
  Graph once_;  // each step in turn
  std::map<int, const Archive::Weight*> weights_;
  std::set<int> made_;
  std::map<Item, Memory> reserved_;
  std::map<std::string, std::pair<std::weak_ptr<gpu::Buffer>, gpu::Pointer>> uploaded_;
  std::map<int, OwnedView> held_;
};

}  // namespace

std::vector<OwnedView> load_constants(gpu::Device& device, const Archive& archive,
                                      const Folding& folding) {
  const std::span kept =
      std::span(folding.each_run.inputs).subspan(archive.signature().count_variables());
  Loader loader(device, archive, folding);
  loader.reserve(kept);
  loader.prime_cache(folding.steps);
  for (const FoldingStep& step : folding.steps) loader.run(step);
  std::vector<OwnedView> constants;
  constants.reserve(kept.size());
  for (const int value : kept) constants.push_back(loader.get(value));
  return constants;
}

}  // namespace pumice::graph
