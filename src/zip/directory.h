// Finds the entries of a ZIP file, for the readers of .pt2 and .npz files.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pumice/types.h"

namespace pumice::zip {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryHeader = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kWideEnd = "PK\6\6";
constexpr std::string_view kWideEndLocator = "PK\6\7";

constexpr uint64_t kLocalHeaderBytes = 30;
constexpr uint64_t kEndBytes = 22;
constexpr uint64_t kWideEndBytes = 56;
constexpr uint64_t kLocatorBytes = 20;
constexpr uint64_t kMaxCommentBytes = 0xFFFF;

// A field with this value is in the entry's ZIP64 record instead.
constexpr uint64_t kOverflowed = 0xFFFFFFFF;
constexpr uint64_t kWideRecord = 1;

// Methods of compression.
constexpr uint16_t kStored = 0;
constexpr uint16_t kDeflated = 8;

[[noreturn]] inline void fail_damaged() { throw Error("it is cut short or damaged"); }

// Little-endian fields, one after another.
class Fields {
 public:
  explicit Fields(std::string_view bytes) : rest_(bytes) {}

  bool is_empty() const { return rest_.empty(); }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) fail_damaged();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  uint64_t number(int bytes) {
    uint64_t value = 0;
    int shift = 0;
    for (const unsigned char byte : take(bytes)) value |= uint64_t{byte} << 8 * shift++;
    return value;
  }

  Fields& skip(uint64_t count) {
    take(count);
    return *this;
  }

  Fields& expect(std::string_view signature) {
    if (take(signature.size()) != signature) fail_damaged();
    return *this;
  }

 private:
  std::string_view rest_;
};

struct Entry {
  uint64_t header_offset;
  uint64_t size;
  uint64_t stored_size;
  uint32_t checksum;
  uint16_t method;
  bool is_encrypted;
};

using Directory = std::vector<std::pair<std::string, Entry>>;

struct File {
  uint64_t size;
  std::function<void(uint64_t offset, std::span<char> into)> read;

  std::string bytes_at(uint64_t offset, uint64_t count) const {
    check_within(offset, count);
    std::string bytes(count, '\0');
    read(offset, bytes);
    return bytes;
  }

  // Where the entry's stored bytes are. They all lie within the file.
  uint64_t start_of(const Entry& entry) const {
    const std::string header = bytes_at(entry.header_offset, kLocalHeaderBytes);
    Fields fields(header);
    const uint64_t name_bytes = fields.expect(kLocalHeader).skip(22).number(2);
    const uint64_t start = entry.header_offset + kLocalHeaderBytes + name_bytes + fields.number(2);
    if (entry.method == kStored && entry.size != entry.stored_size) fail_damaged();
    check_within(start, entry.stored_size);
    return start;
  }

 private:
  void check_within(uint64_t offset, uint64_t count) const {
    if (offset > size || count > size - offset) fail_damaged();
  }
};

inline Directory::value_type take_entry(Fields& directory) {
  Entry entry{};
  entry.is_encrypted = directory.expect(kDirectoryHeader).skip(4).number(2) % 2 != 0;
  entry.method = static_cast<uint16_t>(directory.number(2));
  entry.checksum = static_cast<uint32_t>(directory.skip(4).number(4));
  entry.stored_size = directory.number(4);
  entry.size = directory.number(4);
  const uint64_t name_bytes = directory.number(2);
  const uint64_t extra_bytes = directory.number(2);
  const uint64_t comment_bytes = directory.number(2);
  entry.header_offset = directory.skip(8).number(4);
  const std::string_view name = directory.take(name_bytes);
  for (Fields extra(directory.take(extra_bytes)); !extra.is_empty();) {
    const uint64_t kind = extra.number(2);
    Fields record(extra.take(extra.number(2)));
    for (uint64_t* field : {&entry.size, &entry.stored_size, &entry.header_offset}) {
      if (kind == kWideRecord && *field == kOverflowed) *field = record.number(8);
    }
  }
  directory.skip(comment_bytes);
  return {std::string(name), entry};
}

// In the file's order. A name may repeat.
inline Directory read_directory(const File& file, uint64_t most_entries) {
  const uint64_t tail_bytes = std::min(file.size, kLocatorBytes + kEndBytes + kMaxCommentBytes);
  const std::string tail = file.bytes_at(file.size - tail_bytes, tail_bytes);
  const size_t end = tail.rfind(kEnd);
  if (end == std::string::npos) fail_damaged();

  std::string record = tail.substr(end);
  const bool is_wide =
      end >= kLocatorBytes && tail.substr(end - kLocatorBytes).starts_with(kWideEndLocator);
  if (is_wide) {
    record = file.bytes_at(Fields(tail).skip(end - kLocatorBytes + 8).number(8), kWideEndBytes);
  }
  Fields fields(record);
  const uint64_t count =
      is_wide ? fields.expect(kWideEnd).skip(28).number(8) : fields.skip(10).number(2);
  const uint64_t bytes = fields.number(is_wide ? 8 : 4);
  const uint64_t offset = fields.number(is_wide ? 8 : 4);
  if (count > most_entries) {
    throw Error("it has more than " + std::to_string(most_entries) + " entries");
  }
  const std::string listed = file.bytes_at(offset, bytes);
  Directory directory;
  for (Fields rest(listed); directory.size() < count;) directory.push_back(take_entry(rest));
  return directory;
}

}  // namespace pumice::zip
