// Reads the uncompressed ZIP files that PyTorch writes. PyTorch's library exports its own altered
// miniz, so a second copy could not safely share a process with it.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "graph/serialization/source.h"
#include "zip/directory.h"

namespace pumice::graph {

class Zip {
 public:
  using Entry = zip::Entry;

  explicit Zip(Source source);

  const std::map<std::string, Entry, std::less<>>& entries() const { return entries_; }

  // Throws if there is none of that name.
  const Entry& entry(std::string_view name) const;

  // Checks the entry's checksum too. No entry is larger than the file.
  std::string read(std::string_view name) const;

  // The same, a few megabytes at a time, in order and on this thread. A wrong checksum is thrown
  // after the last piece.
  using PieceVisitor = std::function<void(uint64_t offset, std::string_view piece)>;
  void read_in_pieces(std::string_view name, const PieceVisitor& visit) const;

 private:
  zip::File file_;
  std::map<std::string, Entry, std::less<>> entries_;
};

// `earlier` is the checksum of what came before.
uint32_t crc32_of(std::string_view bytes, uint32_t earlier = 0);

// The checksum of two strings joined, from that of each and the length of the second.
uint32_t crc32_combine(uint32_t first, uint32_t second, uint64_t second_bytes);

}  // namespace pumice::graph
