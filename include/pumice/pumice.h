// Runs exported models on a Vulkan GPU, with neither PyTorch nor Python. Failures are thrown as
// pumice::Error. Copies of these objects share what they stand for, and threads may share them.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "pumice/types.h"

namespace pumice {

// Such as "float32".
const char* dtype_name(DType dtype);
size_t dtype_bytes(DType dtype);

struct KernelTime {
  std::string name;
  double microseconds;
};

class Device {
 public:
  // The usable devices, the best first. Opens none, and is empty where there is no driver.
  static std::vector<std::string> names();

  explicit Device(int index = 0);

  int index() const { return index_; }

  // Waits for the work queued so far. Throws any error in this thread's work, or in that of a
  // thread that has ended.
  void synchronize() const;

  // The GPU's time for each kernel that `work` queues. They run one at a time meanwhile.
  std::vector<KernelTime> profile(const std::function<void()>& work) const;

 private:
  int index_;
};

// A row-major array in a device's memory.
class Tensor {
 public:
  // Copies `data`, which is free again on return.
  Tensor(const Device& device, DType dtype, const std::vector<int64_t>& shape,
         std::span<const std::byte> data);

  DType dtype() const;
  std::vector<int64_t> shape() const;
  size_t bytes() const;

  // Waits for the work that makes it, and copies it to `data`, which has bytes() bytes. Throws any
  // error in that work, or in this thread's.
  void read(std::span<std::byte> data) const;

 private:
  friend class Model;
  struct State;

  explicit Tensor(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

struct TensorInfo {
  std::string name;
  DType dtype;
  std::vector<int64_t> shape;  // -1 where a size may vary
  std::string description;     // for people, with the ranges of such sizes
};

struct Signature {
  // Needs no GPU, and reads no weights.
  static Signature of(const std::filesystem::path& model);

  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<TensorInfo> state = {};  // the buffers that a run changes, such as a key-value cache

  // For `auto [inputs, outputs] = signature`, whatever members follow those.
  template <size_t kMember>
  std::vector<TensorInfo>& get() {
    return kMember == 0 ? inputs : outputs;
  }
  template <size_t kMember>
  const std::vector<TensorInfo>& get() const {
    return kMember == 0 ? inputs : outputs;
  }
};

struct LoadOptions {
  // A file may carry kernels that its author wrote, and is refused unless this is set. They are
  // code, which can touch any of this process's memory on the GPU, or hang it.
  bool allow_shaders = false;
};

// What pumice.export or `pumice convert` has written. One that has state keeps it between runs, in
// device memory that its first run takes. Runs on one state take turns, whatever their threads.
class Model {
 public:
  Model(const Device& device, const std::filesystem::path& path);
  Model(const Device& device, const std::filesystem::path& path, const LoadOptions& options);

  // From a file's bytes, which are free again on return.
  Model(const Device& device, std::span<const std::byte> archive);
  Model(const Device& device, std::span<const std::byte> archive, const LoadOptions& options);

  const Signature& signature() const;

  // Queues the work and returns new tensors. The first run with each set of shapes makes a plan.
  // Where a size depends on data, this waits for the work that finds it.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) const;

  // The kernels that such a run takes, for people.
  std::string plan(const std::vector<Tensor>& inputs) const;

  // Puts the state back as the file has it, after the runs queued so far. Random numbers start
  // again from the last seed.
  void reset() const;

  // Later runs draw what PyTorch draws on the vulkan device after torch.manual_seed(seed). Each
  // state has its own generator, which starts with the seed 0.
  void seed(uint64_t seed) const;

  // A model that shares these weights and plans, and has a state of its own, as the file has it.
  Model with_new_state() const;

 private:
  struct Instance;

  explicit Model(std::shared_ptr<Instance> instance) : instance_(std::move(instance)) {}

  std::shared_ptr<Instance> instance_;
};

}  // namespace pumice

template <>
struct std::tuple_size<pumice::Signature> : std::integral_constant<size_t, 2> {};

template <size_t kMember>
struct std::tuple_element<kMember, pumice::Signature> {
  using type = std::vector<pumice::TensorInfo>;
};
