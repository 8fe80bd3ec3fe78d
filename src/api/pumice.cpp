#include "pumice/pumice.h"

#include "api/tensor_bytes.h"
#include "gpu/memory/transfer.h"
#include "graph/ir/wrong_inputs.h"
#include "graph/operators/user_shader.h"
#include "graph/runtime/loaded_model.h"
#include "system/paths.h"

namespace pumice {
namespace {

gpu::Device& gpu_of(const Device& device) { return gpu::Device::get(device.index()); }

// Puts the model's name before any complaint, and keeps its type.
template <class Work>
auto naming(const std::string& name, Work work) try {
  return work();
} catch (const graph::WrongInputs& error) {
  fail<graph::WrongInputs>(name, ": ", error.what());
} catch (const Error&) {
  return naming_errors([&] { return name; }, []() -> std::invoke_result_t<Work> { throw; });
}

Signature signature_of(const graph::GraphSignature& signature) {
  const auto describe = [&](const std::vector<graph::Value>& values) {
    std::vector<TensorInfo> all;
    for (const graph::Value& value : values) {
      all.push_back({value.name, value.dtype, {}, signature.describe(value)});
      for (const graph::Expression& size : value.sizes) {
        all.back().shape.push_back(size.symbols().empty() ? size.evaluate_whole({}) : -1);
      }
    }
    return all;
  };
  return {describe(signature.inputs()), describe(signature.outputs()), describe(signature.state())};
}

}  // namespace

const char* dtype_name(DType dtype) { return name_of(dtype); }
size_t dtype_bytes(DType dtype) { return bytes_of(dtype); }

std::vector<std::string> Device::names() {
  const gpu::DeviceList& list = gpu::device_list();
  std::vector<std::string> names;
  for (const gpu::DeviceInfo& info : std::span(list.devices).first(list.usable)) {
    names.push_back(info.name);
  }
  return names;
}

Device::Device(int index) : index_(index) { gpu::Device::get(index); }

void Device::synchronize() const { gpu_of(*this).stream().synchronize(); }

std::vector<KernelTime> Device::profile(const std::function<void()>& work) const {
  std::vector<KernelTime> times;
  for (const gpu::LogEntry& entry : gpu_of(*this).stream().log_of(work)) {
    times.push_back({entry.name, entry.microseconds});
  }
  return times;
}

struct Tensor::State {
  State(gpu::Device& device, graph::OwnedView held) : device(device), held(std::move(held)) {}

  gpu::Device& device;
  graph::OwnedView held;
};

Tensor::Tensor(const Device& device, DType dtype, const std::vector<int64_t>& shape,
               std::span<const std::byte> data) {
  const ops::Dims sizes(shape);
  check_tensor_bytes(dtype, sizes, data.size());
  gpu::Device& gpu = gpu_of(device);
  graph::OwnedView held = graph::allocate_like(gpu, ops::View::contiguous({}, dtype, sizes));
  gpu::upload(gpu, data.data(), {held.view.data, std::ssize(data)});
  state_ = std::make_shared<State>(gpu, std::move(held));
}

DType Tensor::dtype() const { return state_->held.view.dtype; }

std::vector<int64_t> Tensor::shape() const {
  const ops::Dims& sizes = state_->held.view.sizes;
  return {sizes.begin(), sizes.end()};
}

size_t Tensor::bytes() const { return state_->held.view.count() * bytes_of(dtype()); }

void Tensor::read(std::span<std::byte> data) const {
  if (data.size() != bytes())
    fail("a tensor of ", bytes(), " bytes cannot be read into ", data.size());
  gpu::download(state_->device, {state_->held.view.data, std::ssize(data)}, data.data());
}

Signature Signature::of(const std::filesystem::path& model) {
  return naming(system::text_of(model), [&] {
    return signature_of(graph::Archive(graph::Source::of_file(model)).signature());
  });
}

struct Model::Instance {
  // What the instances of one model share.
  struct Loaded {
    Loaded(const Device& device, std::string name, const graph::Archive& archive)
        : device(gpu_of(device)),
          name(std::move(name)),
          signature(signature_of(archive.signature())),
          model(this->device, archive) {}

    gpu::Device& device;
    std::string name;
    Signature signature;
    graph::LoadedModel model;
  };

  explicit Instance(std::shared_ptr<Loaded> loaded) : loaded(std::move(loaded)) {}

  // Loading folds constants, which may already run a shader.
  Instance(const Device& device, const std::string& name, graph::Source source,
           const LoadOptions& options) {
    const graph::Archive archive(std::move(source));
    if (!options.allow_shaders) graph::refuse_user_shaders(archive.graph());
    loaded = std::make_shared<Loaded>(device, name, archive);
  }

  std::vector<ops::View> views_of(const std::vector<Tensor>& inputs) const {
    std::vector<ops::View> views;
    for (const Tensor& input : inputs) {
      if (&input.state_->device != &loaded->device)
        fail<graph::WrongInputs>("input ", views.size() + 1, " is on another device");
      views.push_back(input.state_->held.view);
    }
    return views;
  }

  std::shared_ptr<Loaded> loaded;
  graph::ModelState state;
};

Model::Model(const Device& device, const std::filesystem::path& path) : Model(device, path, {}) {}

Model::Model(const Device& device, const std::filesystem::path& path, const LoadOptions& options)
    : instance_(naming(system::text_of(path), [&] {
        return std::make_shared<Instance>(device, system::text_of(path),
                                          graph::Source::of_file(path), options);
      })) {}

Model::Model(const Device& device, std::span<const std::byte> archive)
    : Model(device, archive, {}) {}

Model::Model(const Device& device, std::span<const std::byte> archive, const LoadOptions& options)
    : instance_(naming("the model", [&] {
        return std::make_shared<Instance>(device, "the model", graph::Source::of_memory(archive),
                                          options);
      })) {}

const Signature& Model::signature() const { return instance_->loaded->signature; }

std::vector<Tensor> Model::run(const std::vector<Tensor>& inputs) const {
  Instance::Loaded& loaded = *instance_->loaded;
  std::vector<Tensor> outputs;
  const auto run = [&] { return loaded.model.run(instance_->views_of(inputs), instance_->state); };
  for (graph::OwnedView& held : naming(loaded.name, run)) {
    outputs.push_back(Tensor(std::make_shared<Tensor::State>(loaded.device, std::move(held))));
  }
  return outputs;
}

std::string Model::plan(const std::vector<Tensor>& inputs) const {
  Instance::Loaded& loaded = *instance_->loaded;
  return naming(loaded.name, [&] {
    return loaded.model.describe_plan(instance_->views_of(inputs), instance_->state);
  });
}

void Model::reset() const {
  const Instance::Loaded& loaded = *instance_->loaded;
  naming(loaded.name, [&] { loaded.model.reset(instance_->state); });
}

void Model::seed(uint64_t seed) const {
  const std::lock_guard lock(instance_->state.mutex);
  instance_->state.philox = {seed, 0};
}

Model Model::with_new_state() const { return Model(std::make_shared<Instance>(instance_->loaded)); }

}  // namespace pumice
