#include "gpu/compiler/shader_sources.h"
#include "gpu/stream/operator_scope.h"
#include "support.h"

namespace pumice::testing {
namespace {

using gpu::Device;
using gpu::Launch;

const bool has_shaders = [] {
  gpu::add_shader({"tally.comp", R"(
    void main() {
      const int i = int(thread_index());
      atomic_add(sums, i % 2, i % 2 == 0 ? 3 : -1);
      ATOMIC_UPDATE(maxima, i % 2, old, old > i ? old : i)
    })"});
  gpu::add_shader({"look_up.comp", R"(
    void main() {
      int64_t index = args.index;
      if (wrap_index(index, 4) && thread_index() == 0) store(dst, index_t(index), 1);
    })"});
  return true;
}();

TEST(Atomics, LoseNoUpdateInAnyDType) {
  Device& device = Device::get(0);
  for (const DType dtype : {DType::kFloat32, DType::kInt32, DType::kInt64, DType::kFloat64}) {
    const gpu::Capabilities& can = device.capabilities();
    if (bytes_of(dtype) == 8 && !(can.int64_atomics && can.float64)) continue;
    const TestTensor sums(device, dtype, {2}, {1, 1});
    const TestTensor maxima(device, dtype, {2}, {0, 0});
    Launch(device, "tally.comp")
        .atomic("sums", sums.view())
        .atomic("maxima", maxima.view())
        .run_threads(2048);
    EXPECT_EQ(sums.values(), (std::vector<float>{3073, -1023})) << name_of(dtype);
    EXPECT_EQ(maxima.values(), (std::vector<float>{2046, 2047})) << name_of(dtype);
  }
}

TEST(Reports, NameTheOutermostOperatorAndTheIndex) {
  Device& device = Device::get(0);
  const TestTensor target(device, DType::kFloat32, {4}, {0, 0, 0, 0});
  const auto fault_at = [&](int64_t index) {
    const gpu::OperatorScope outer("embedding");
    const gpu::OperatorScope inner("index_select");
    Launch(device, "look_up.comp")
        .checks_indices()
        .write("dst", target.view())
        .set_int("index", index)
        .run_threads(1);
    return message_of([&] { device.stream().synchronize(); });
  };
  EXPECT_EQ(fault_at(4), "embedding: index 4 is out of bounds for size 4");
  EXPECT_EQ(fault_at(-5), "embedding: index -5 is out of bounds for size 4");
  EXPECT_EQ(fault_at(-4), "");
  EXPECT_EQ(target.values(), (std::vector<float>{1, 0, 0, 0}));
}

}  // namespace
}  // namespace pumice::testing
