// Spreads slow work, such as compiling kernels, over the processor's cores.
#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace pumice {

// Calls `work` with each number below `count`, on other threads. Rethrows the first error.
template <class Work>
void in_parallel(size_t count, Work work) {
  std::atomic<size_t> next = 0;
  const auto do_some = [&] {
    for (size_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::future<void>> helpers(
      std::min<size_t>(std::max(std::thread::hardware_concurrency(), 1U), count));
  for (std::future<void>& helper : helpers) helper = std::async(std::launch::async, do_some);
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace pumice
