// The host's memory runs out. A DLL would not take this operator new, and sanitizers have theirs.
#include <cstdlib>
#include <new>

#include "c_api_support.h"

#if defined(__linux__) && !defined(__clang__)  // ./dev sanitize builds with Clang
namespace {

thread_local bool is_exhausted = false;

}  // namespace

[[gnu::noinline]] void* operator new(size_t bytes) {
  void* memory = is_exhausted ? nullptr : std::malloc(std::max<size_t>(bytes, 1));
  return memory != nullptr ? memory : throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept {
  std::free(memory);
}

namespace pumice::testing {
namespace {

TEST_F(CApi, AHostWithoutMemoryIsNamed) {
  const OwnedTensor row = rows(1), position = positions({3});
  const std::array inputs{row.get(), position.get()};
  std::array<pumice_tensor*, 2> outputs{};
  pumice_device* opened = nullptr;
  pumice_model* other = nullptr;
  const std::function<pumice_status()> calls[] = {
      [&] { return pumice_device_open(0, &opened); },
      [&] { return pumice_tensor_create(device, PUMICE_INT8, nullptr, 0, "", 1, outputs.data()); },
      [&] { return pumice_model_load(device, kPath, 0, &other); },
      [&] { return pumice_model_load_memory(device, "PK", 2, 0, &other); },
      [&] { return pumice_model_run(model, inputs.data(), 2, outputs.data(), 2); },
      [&] { return pumice_model_with_new_state(model, &other); }};
  for (const auto& call : calls) {
    is_exhausted = true;
    const pumice_status status = call();
    is_exhausted = false;
    EXPECT_FAILS(status, PUMICE_ERROR_OUT_OF_MEMORY, "this computer has run out of memory");
  }
  EXPECT_EQ(write(model, 1, 0), (Sums{1, 2, 3, 4}));
}

}  // namespace
}  // namespace pumice::testing
#endif
