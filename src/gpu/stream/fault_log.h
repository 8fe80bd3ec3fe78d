// How a running shader reports a mistake to the host.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "gpu/stream/command.h"
#include "gpu/stream/fault_owner.h"
#include "gpu/stream/hazard_tracker.h"

namespace pumice::gpu {

namespace vulkan {
class Block;
class Context;
}  // namespace vulkan

class PendingFaults;

// Each command that may fault gets a record in host memory, where a shader writes its site and the
// kind of fault (glsl/checks.glsl). Until the last such command is known to have run cleanly, a
// journal keeps what every command touches, from which a fault's results can be traced.
class FaultLog {
 public:
  struct Record {
    uint64_t address;
    std::byte* mapped;
  };

  struct Wait {
    Ticket ticket;
    bool is_for_all = false;                  // of the device's work, and not only for some results
    std::optional<FaultOwner> recorder = {};  // of the event that it is for
  };

  explicit FaultLog(const vulkan::Context& context);
  ~FaultLog();
  FaultLog(const FaultLog&) = delete;
  FaultLog& operator=(const FaultLog&) = delete;

  // Gives consecutive numbers to buffers whose accesses are checked, and returns the first.
  uint32_t add_sites(const std::vector<std::string>& descriptions);

  // The site number under which an operator reports bad data. Both strings are compared by address.
  uint32_t site_for(const char* operator_name, const char* message);

  // It is free again once the command that it is noted with has been collected.
  Record take_record();

  // Fills in the record of a command that cannot run, before that is submitted.
  void report(Record record, const std::string& message);

  // Commands must be noted in the stream's order. This thread's owner answers for `record`.
  void note_command(Ticket ticket, std::span<const Access> accesses, std::optional<Record> record);
  void note_allocation(Range range);

  // Before this thread copies `range` to the host. Any fault that has tainted it is then thrown at
  // the thread's next wait.
  void note_download(Range range);

  // Whether the journal has grown enough to be worth collecting.
  bool is_due() const { return is_due_.load(std::memory_order_relaxed); }

  // Reads the records of the commands up to `finished`, and drops those from the journal.
  void collect(Ticket finished);

  // After the wait, on its thread.
  void throw_pending(const Wait& wait);

  // After the last wait: the faults that were never thrown.
  std::vector<std::string> take_untold(Ticket finished);

 private:
  struct Entry {
    enum class Kind : uint8_t { kCommand, kAllocation, kDownload };

    Kind kind;
    Ticket ticket;  // 0 unless it is a command
    size_t accesses;
    std::optional<Record> record;
    FaultOwner owner;
  };

  void add_records();
  void append(const Entry& entry, std::span<const Access> accesses);
  void read_record(const Entry& entry, std::span<const Access> accesses);

  const vulkan::Context& context_;
  std::atomic<bool> keeps_journal_ = false;
  std::atomic<bool> is_due_ = false;

  std::mutex mutex_;  // guards the rest
  std::vector<std::string> sites_;
  std::map<std::pair<const char*, const char*>, uint32_t> complaints_;
  std::vector<std::unique_ptr<vulkan::Block>> blocks_;
  std::vector<Record> free_records_;
  std::vector<Entry> journal_;
  std::vector<Access> accesses_;  // those of each entry in turn
  size_t entries_since_collection_ = 0;
  size_t records_in_journal_ = 0;
  std::unique_ptr<PendingFaults> pending_;
};

}  // namespace pumice::gpu
