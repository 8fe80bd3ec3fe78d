// Keeps the launches that operators make, so that they can be reordered, fused and put on a tape.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "gpu/launch/launch.h"
#include "gpu/stream/tape.h"

namespace pumice::gpu {

// A launch that has not been queued. Its buffers are slots, and more may still be bound to it.
class CapturedLaunch : public Launch {
 public:
  // The words of a replay that stand for the seed and for the number of the first draw.
  static constexpr size_t kPhiloxSeed = 0;
  static constexpr size_t kPhiloxOffset = 1;

  // Where a slot lies: so many bytes from the address in one of a replay's words.
  struct Place {
    size_t base = 0;
    int64_t offset = 0;
  };

  CapturedLaunch(const Launch& launch, int64_t groups);

  std::span<const Access> accesses() const { return std::span(accesses_).first(buffer_count_); }
  const Declaration& buffer(size_t access) const { return declarations_[declaration_of(access)]; }
  DType compute_type() const { return compute_type_; }
  std::string name() const;

  bool allows_fusion_at(size_t access) const { return buffer(access).allows_fusion; }
  bool has_room_for(size_t buffers, size_t declarations, size_t values) const;

  // Unbinds a buffer. Code given to add_source() must then define its accessors.
  void replace_with_code(size_t access);

  // Compiles the kernel if need be. Several launches may do so at once.
  void compile();

  // After compile(). `places` has an entry for each slot.
  void append_to(Tape& tape, std::span<const Place> places, bool barrier_before) const;

 private:
  size_t declaration_of(size_t access) const;

  int64_t groups_;
  const Kernel* kernel_ = nullptr;
};

// While one exists, its thread queues nothing: launches are kept, and device memory that is asked
// for is only a numbered slot.
class GraphCapture {
 public:
  GraphCapture();
  ~GraphCapture();
  GraphCapture(const GraphCapture&) = delete;
  GraphCapture& operator=(const GraphCapture&) = delete;

  // While one exists, the thread's work is queued as usual.
  class Pause {
   public:
    Pause();
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    GraphCapture* paused_;
  };

  // Null if the thread has none.
  static GraphCapture* current();

  Pointer add_slot(int64_t bytes);
  const std::vector<int64_t>& slot_bytes() const { return slot_bytes_; }

  void add(const Launch& launch, int64_t groups);

  // Those added since the last call.
  std::vector<std::unique_ptr<CapturedLaunch>> take_launches();

 private:
  std::vector<int64_t> slot_bytes_;
  std::vector<std::unique_ptr<CapturedLaunch>> launches_;
};

}  // namespace pumice::gpu
