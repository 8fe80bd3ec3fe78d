// A stream capture that also follows PyTorch's generators.
#pragma once

#include <ATen/core/Generator.h>

#include "aten/core/generator_state.h"
#include "gpu/stream/stream_capture.h"

namespace pumice::aten {

// A generator advances as usual during the capture, so that checkpointing can rewind it. It is put
// back at the end, and each replay then advances it by as much as the capture did.
class Capture final : public gpu::StreamCapture {
 public:
  Capture(int index, std::shared_ptr<gpu::MemoryPool> pool);

  // The one that takes this thread's work for that device, or null. It opens no device.
  static std::shared_ptr<Capture> on(int index);

  // What a kernel gets in place of `drawn`, the first of `count` offsets of the generator.
  PhiloxState note_draw(const at::Generator& generator, PhiloxState drawn, uint64_t count);

  void rewind_generators();
  void advance_generators() const;

 private:
  struct Draws {
    at::Generator generator;
    PhiloxState first;
    uint64_t count;
    std::shared_ptr<gpu::PhiloxSource> source;
  };

  const int index_;
  std::mutex mutex_;
  std::vector<Draws> draws_;
};

}  // namespace pumice::aten
