// Stream capture: keeps the work that a thread would queue, with its addresses, to be replayed.
// GraphCapture differs: it keeps launches on virtual buffers, for the graph engine to change.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "gpu/stream/philox_source.h"
#include "gpu/stream/stream.h"

namespace pumice::gpu {

class MemoryPool;

// It takes the work of one FaultOwner: a thread, and those that work for it. Other threads go on as
// usual, and so do autotuning and probes, which run under owners of their own.
class StreamCapture : public std::enable_shared_from_this<StreamCapture> {
 public:
  // Where a dispatch's arguments hold its Philox state.
  struct PhiloxPositions {
    size_t seed;
    size_t offset;
  };

  StreamCapture(const vulkan::Context& context, Stream& stream, std::shared_ptr<MemoryPool> pool);
  virtual ~StreamCapture() = default;
  StreamCapture(const StreamCapture&) = delete;
  StreamCapture& operator=(const StreamCapture&) = delete;

  // The one that takes this thread's work for `stream`, or null.
  static std::shared_ptr<StreamCapture> of(const Stream& stream);

  // If there is one, this throws that `deed` cannot be captured, and its replays will throw too.
  static void refuse(const Stream& stream, std::string_view deed);

  // Once each. After cancel(), or if end() throws, it cannot be replayed.
  void begin();
  void end();
  void cancel();

  void add(const Stream::Grid& grid, std::optional<PhiloxPositions> philox);
  void add(const Tape& tape, std::span<const uint64_t> bases, std::span<const Access> accesses);
  void add(const Copy& copy);
  void add(const Fill& fill);

  // Throws unless replay() could go ahead.
  void check() const;
  void replay() const;

  const std::shared_ptr<MemoryPool>& pool() const { return pool_; }

  // A line for each command.
  std::string describe() const;

 private:
  // A run of dispatches. Its bases are the seed and offset of each of `sources_`.
  struct Dispatches {
    Tape tape;
    HazardTracker hazards;
    std::vector<Access> accesses;
    std::vector<Access> writes;
  };

  struct Anchor {
    Range range;
    uint64_t address;
  };

  void close();
  Dispatches& last_dispatches(std::span<const Access> accesses);
  void anchor(Range range);
  size_t first_base_of(const std::shared_ptr<PhiloxSource>& source);

  const vulkan::Context& context_;
  Stream& stream_;
  const std::shared_ptr<MemoryPool> pool_;
  const FaultOwner owner_ = current_fault_owner();

  mutable std::mutex mutex_;  // guards the rest until end()
  std::vector<std::variant<Dispatches, Copy, Fill>> parts_;
  std::vector<std::shared_ptr<PhiloxSource>> sources_;
  std::vector<Compilation*> unfinished_;
  std::map<uint32_t, Anchor> anchors_;  // by block: the furthest range that is used
  std::string failure_;
};

}  // namespace pumice::gpu
