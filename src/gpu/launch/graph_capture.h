// Graph capture: keeps the launches that operators make instead of queueing them, so that the graph
// engine can reorder and fuse them, and put them on a tape for replay.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "gpu/launch/launch.h"
#include "gpu/stream/tape.h"

namespace pumice::gpu {

// A launch that has not been queued. Its buffers are slots, and more may still be bound to it.
class CapturedLaunch : public Launch {
 public:
  // The first two bases of a replay (see Tape::Relocation) hold the Philox state.
  static constexpr size_t kPhiloxSeedBase = 0;
  static constexpr size_t kPhiloxOffsetBase = 1;

  // Where a slot lies at a replay: so many bytes from one of the base addresses.
  struct Place {
    size_t base = 0;
    int64_t offset = 0;
  };

  CapturedLaunch(const Launch& launch, int64_t groups);

  // A parameter called `access` below is a position in this list.
  using Launch::accesses;

  const Declaration& buffer(size_t access) const { return declarations_[declaration_of(access)]; }
  DType compute_type() const { return compute_type_; }
  std::string name() const;
  bool may_report_bad_data() const;
  bool is_random() const;

  bool allows_fusion_at(size_t access) const {
    return access < buffer_count_ && buffer(access).allows_fusion;
  }
  bool has_room_for(size_t buffers, size_t declarations, size_t values) const;

  // Unbinds a buffer. Code given to add_source() must then define its accessors.
  void replace_with_code(size_t access);

  // Whether compile() would have nothing to do.
  bool is_compiled();

  // Compiles the kernel if need be. Several launches may do so at once.
  void compile();

  // After compile(). `places` has an entry for each slot.
  void append_to(Tape& tape, std::span<const Place> places, bool barrier_before) const;

 private:
  size_t declaration_of(size_t access) const;

  int64_t groups_;
  const Kernel* kernel_ = nullptr;
};

// While one exists, its thread queues nothing. Launches are kept, and the allocator hands out
// slots: numbered virtual buffers, which get memory only at a replay.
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

  // What is uploaded fills a slot, which nothing else writes. It is kept, for each replay to
  // upload.
  void add_upload(const void* from, Range to);
  const std::vector<std::byte>& uploaded() const { return uploaded_; }
  const std::map<int, int64_t>& upload_offsets() const { return upload_offsets_; }  // by slot

  // The launches captured since the last call.
  std::vector<std::unique_ptr<CapturedLaunch>> take_launches();

 private:
  std::vector<int64_t> slot_bytes_;
  std::vector<std::unique_ptr<CapturedLaunch>> launches_;
  std::vector<std::byte> uploaded_;
  std::map<int, int64_t> upload_offsets_;
};

}  // namespace pumice::gpu
