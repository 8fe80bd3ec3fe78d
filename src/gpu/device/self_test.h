// What a tier is judged by. It needs kernels, so ops/self_test provides it.
#pragma once

#include <memory>
#include <vector>

#include "gpu/device/tiers.h"

namespace pumice::gpu {

class Device;

// A workload that uses the tier if the device has it. Making one only queues its work, so that the
// kernels of two can compile together.
class SelfTest {
 public:
  struct Result {
    std::vector<float> numbers;
    float tolerance = 0;  // how far each may be from what the general kernels give
  };

  virtual ~SelfTest() = default;

  virtual Result result() = 0;

  // Times the work that the tier is to speed up. Returns 0 if that cannot be timed.
  virtual double seconds() = 0;
};

using StartSelfTest = std::unique_ptr<SelfTest> (*)(Device& device, Tier tier);
void set_self_test(StartSelfTest start);

}  // namespace pumice::gpu
