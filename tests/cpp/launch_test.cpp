#include "gpu/base/settings.h"
#include "gpu/compiler/shader_sources.h"
#include "gpu/launch/graph_capture.h"
#include "support.h"

namespace pumice::testing {
namespace {

using gpu::Device;
using gpu::Launch;

const bool has_shaders = [] {
  gpu::add_shader({"shift.comp", R"(
    void main() {
      if (thread_index() == 0) store(dst, args.to, load(src, args.from));
    })"});
  gpu::add_shader({"misaligned.comp", R"(
    void main() {
      float elements[4];
      load_vector(src, 1, elements);
      store(dst, 0, elements[0]);
    })"});
  gpu::add_shader({"arguments.comp", R"(
    void main() {
      store(dst, 0, args.whole);
      store(dst, 1, args.wide >> 40);
      store(dst, 2, args.real);
      store(dst, 3, args.value);
      store(dst, 4, args.indices[2]);
      store(dst, 5, args.divisors[1].value);
      store(dst, 6, uvec2(LIST).y + CONSTANT);
    })"});
  gpu::add_shader({"divide.comp", R"(
    void main() {
      const index_t index = args.last - thread_index();
      store(dst, thread_index(), int(quotient(index, args.by) == index / args.by.value));
    })"});
  gpu::add_shader({"aliasing.comp", R"(
    #define restrict 1 +
    void main() { store(dst, 0, RESTRICT 0); })"});
  gpu::add_shader({"table.comp", R"(
    void main() {
      table_row = uint(group_index());
      if (gl_LocalInvocationID.x > 0) return;
      store(dst, index_cell(to), load(src, 0) * value_cell(factor) + load(bias, 0) + args.shift);
    })"});
  return true;
}();

std::string fault_of_shift(int64_t from, int64_t to) {
  Device& device = Device::get(0);
  const TestTensor source(device, DType::kFloat32, {8}, whole_numbers(8, 0));
  const TestTensor target(device, DType::kFloat32, {8}, std::vector<float>(8, 7));
  Launch(device, "shift.comp")
      .read("src", source.view().narrowed(0, 0, 4))
      .write("dst", target.view().narrowed(0, 0, 4))
      .set_index("from", from)
      .set_index("to", to)
      .run_threads(1);
  std::string message = message_of([&] { device.stream().synchronize(); });
  EXPECT_EQ(target.values()[4], 7);
  return message;
}

TEST(CheckedShaders, ReportAndSkipAccessOutsideTheDeclaredRange) {
  if (!gpu::settings().check) GTEST_SKIP() << "needs PUMICE_CHECK=1";
  EXPECT_EQ(fault_of_shift(3, 3), "");
  EXPECT_CONTAINS(fault_of_shift(4, 0), "'src' of kernel shift<float32> was read outside");
  EXPECT_CONTAINS(fault_of_shift(0, 4), "'dst' of kernel shift<float32> was written outside");
}

TEST(CheckedShaders, ReportMisalignedVectors) {
  if (!gpu::settings().check) GTEST_SKIP() << "needs PUMICE_CHECK=1";
  Device& device = Device::get(0);
  const TestTensor source(device, DType::kFloat32, {8});
  const TestTensor target(device, DType::kFloat32, {1});
  Launch(device, "misaligned.comp")
      .read("src", source.view())
      .write("dst", target.view())
      .run_groups(1);
  EXPECT_CONTAINS(message_of([&] { device.stream().synchronize(); }), "misaligned");
}

TEST(Launch, WritingToABufferDeclaredAsReadDoesNotCompile) {
  Device& device = Device::get(0);
  const TestTensor array(device, DType::kFloat32, {8});
  Launch launch(device, "misaligned.comp");
  launch.read("src", array.view()).read("dst", array.view());
  EXPECT_CONTAINS(message_of([&] { launch.resources(1); }), "store_dst");
}

TEST(Launch, PointersAreRestrictOnlyIfNothingIsBothReadAndWritten) {
  Device& device = Device::get(0);
  const TestTensor array(device, DType::kFloat32, {8});
  const auto part = [&](int64_t start) { return array.view().narrowed(0, start, 4); };
  const auto is_restrict = [&](Launch& launch) {
    launch.run_threads(1);
    return array.values()[0] == 1;
  };
  constexpr gpu::Name kShader = "aliasing.comp";
  EXPECT_TRUE(is_restrict(Launch(device, kShader).read("src", part(4)).write("dst", part(0))));
  EXPECT_FALSE(is_restrict(Launch(device, kShader).read("src", part(3)).write("dst", part(0))));
  EXPECT_TRUE(is_restrict(
      Launch(device, kShader).read("a", part(4)).read("b", part(4)).write("dst", part(0))));
  EXPECT_FALSE(is_restrict(Launch(device, kShader).update("dst", part(0))));
}

TEST(Launch, RefusesMemoryThatIsFreedOrForeign) {
  Device other(0, "");
  const ops::View view = TestTensor(other, DType::kFloat32, {8}).view();
  const auto bind = [&] { Launch(Device::get(0), "shift.comp").read("src", view); };
  EXPECT_CONTAINS(message_of(bind), "is on another device");
  other.memory().release_cache();
  EXPECT_CONTAINS(message_of(bind), "has been freed");
}

TEST(Launch, PassesEveryKindOfArgumentInEveryLayout) {
  for (const char* limits : {"", "narrow_bytes=0", "push_constant_bytes=16"}) {
    Device device(0, limits);
    const TestTensor out(device, DType::kFloat32, {7});
    Launch(device, "arguments.comp")
        .compute_in(DType::kInt64)
        .define("CONSTANT", 10)
        .define_list("LIST", ops::Dims{1, 2})
        .set_int("whole", -3)
        .set_uint64("wide", uint64_t{5} << 40)
        .set_float("real", 1.5)
        .set_value("value", -(int64_t{1} << 40))
        .set_indices("indices", ops::Dims{6, 7, 8})
        .write("dst", out.view())
        .set_divisors("divisors", ops::Dims{3, 9})
        .run_groups(1);
    EXPECT_EQ(out.values(), (std::vector<float>{-3, 5, 1.5, -0x1p40, 8, 9, 12})) << limits;
  }
}

// For row i of three: dst[2 * i + i % 2] = src[2 - i] * (i + 1) + src[3] + 100.
void launch_on_table(Device& device, const ops::View& src, const ops::View& dst) {
  std::vector<gpu::Array> sources;
  std::vector<gpu::Array> targets;
  for (int64_t row = 0; row < 3; ++row) {
    sources.push_back(src.narrowed(0, 2 - row, 1));
    targets.push_back(dst.narrowed(0, 2 * row, 2));
  }
  Launch(device, "table.comp")
      .compute_in(DType::kFloat32)
      .table_rows(3)
      .bind_column("src", Launch::Use::kRead, sources)
      .read("bias", src.narrowed(0, 3, 1))
      .set_value_column("factor", std::vector<Scalar>{1, 2, 3})
      .bind_column("dst", Launch::Use::kWrite, targets)
      .set_index_column("to", ops::Dims{0, 1, 0})
      .set_value("shift", 100)
      .run_groups(3);
}

TEST(Launch, MixesATableWithSingleArgumentsInEveryLayout) {
  for (const char* limits : {"", "narrow_bytes=0", "push_constant_bytes=16"}) {
    Device device(0, limits);
    const TestTensor src(device, DType::kFloat32, {4}, {1, 2, 5, 10});
    const TestTensor dst(device, DType::kFloat32, {6}, std::vector<float>(6));
    launch_on_table(device, src.view(), dst.view());
    EXPECT_EQ(dst.values(), (std::vector<float>{115, 0, 0, 114, 113, 0})) << limits;
  }
}

TEST(GraphCapture, ReplaysATableOnOtherMemory) {
  Device& device = Device::get(0);
  gpu::Tape tape;
  {
    gpu::GraphCapture capture;
    const ops::Scratch src(device, DType::kFloat32, {4});
    const ops::Scratch dst(device, DType::kFloat32, {6});
    launch_on_table(device, src.view(), dst.view());
    const auto launches = capture.take_launches();
    ASSERT_EQ(launches.size(), 1);
    EXPECT_EQ(std::ranges::count(launches[0]->accesses(), true, &gpu::Access::writes), 3);
    EXPECT_EQ(std::ranges::count(launches[0]->accesses(), false, &gpu::Access::writes), 4);
    launches[0]->compile();
    launches[0]->append_to(tape, std::vector<gpu::CapturedLaunch::Place>{{0}, {1}}, false);
  }
  for (const float bias : {10.0F, 20.0F}) {
    const TestTensor src(device, DType::kFloat32, {4}, {1, 2, 5, bias});
    const TestTensor dst(device, DType::kFloat32, {6}, std::vector<float>(6));
    device.stream().replay(tape,
                           std::array{device.address_of(gpu::Array(src.view()).range),
                                      device.address_of(gpu::Array(dst.view()).range)},
                           {});
    EXPECT_EQ(dst.values(), (std::vector<float>{105 + bias, 0, 0, 104 + bias, 103 + bias, 0}));
  }
}

TEST(Launch, DividesByMultiplicationExactly) {
  Device& device = Device::get(0);
  constexpr int64_t kLargest = (int64_t{1} << 31) - 1;
  constexpr int64_t kCount = 1024;
  const TestTensor agrees(device, DType::kBool, {kCount});
  for (const int64_t divisor :
       ops::Dims{1, 2, 3, 7, 49, 641, 65536, 65537, kLargest / 2, kLargest}) {
    for (const int64_t last : {kCount, kLargest / 2 + 512, kLargest}) {
      Launch(device, "divide.comp")
          .write("dst", agrees.view())
          .set_index("last", last)
          .set_divisor("by", divisor)
          .run_threads(kCount);
      ASSERT_EQ(agrees.values(), std::vector<float>(kCount, 1)) << last << " / " << divisor;
    }
  }
}

}  // namespace
}  // namespace pumice::testing
