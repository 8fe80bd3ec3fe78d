// Eager work that is captured once and replayed, as by a CUDA graph. It includes no PyTorch header.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

namespace pumice::aten {

class Capture;

// Graphs that are captured with the same one share their memory. {0, 0} asks for a new one.
using PoolId = std::pair<uint64_t, uint64_t>;

PoolId new_pool_id();

// Whether this thread's work for that device is being captured. It opens no device.
bool is_capturing(int index);

class CapturedGraph {
 public:
  CapturedGraph() = default;
  ~CapturedGraph() { reset(); }
  CapturedGraph(const CapturedGraph&) = delete;
  CapturedGraph& operator=(const CapturedGraph&) = delete;

  // On the current device.
  void begin(PoolId pool);
  void end();
  void replay() const;
  void reset();
  PoolId pool() const;

  // Writes the name of each command on a line of its own.
  void dump(const std::string& path) const;

 private:
  Capture& finished(const char* deed) const;

  std::shared_ptr<Capture> capture_;
  PoolId pool_;
  bool is_open_ = false;
};

}  // namespace pumice::aten
