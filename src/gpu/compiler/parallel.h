// Spreads the compiling of kernels over the processor's cores.
#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

#include "gpu/device/device.h"

namespace pumice::gpu {

// Calls `compile` with each number below `count`, on other threads. Rethrows the first error.
// The GPU is drained first: NVIDIA's driver 580 has hung when it ran and compiled kernels at once.
template <class Compile>
void compile_in_parallel(Device& device, size_t count, Compile compile) {
  device.stream().wait(device.stream().last());
  std::atomic<size_t> next = 0;
  const auto do_some = [&] {
    for (size_t i = next++; i < count; i = next++) compile(i);
  };
  std::vector<std::future<void>> helpers(
      std::min<size_t>(std::max(std::thread::hardware_concurrency(), 1U), count));
  for (std::future<void>& helper : helpers) helper = std::async(std::launch::async, do_some);
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace pumice::gpu
