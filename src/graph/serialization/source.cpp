#include "graph/serialization/source.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <vector>

#include "gpu/base/error.h"
#include "system/files.h"

namespace pumice::graph {
namespace {

using File = std::shared_ptr<std::FILE>;

File owning(std::FILE* file, std::string_view context = {}) {
  if (file == nullptr) fail(context, std::strerror(errno));
  return {file, [](std::FILE* open) { std::fclose(open); }};
}

Source of_open_file(const File& file, uint64_t size) {
  return {size, [file](uint64_t offset, std::span<char> into) {
            while (!into.empty()) {
              const size_t count = system::read_at(file.get(), offset, into);
              if (count == 0) fail("it could not be read");
              into = into.subspan(count);
              offset += count;
            }
          }};
}

Source of_pipe(const File& pipe) {
  constexpr std::string_view kContext = "it could not be copied to a temporary file: ";
  const File copy = owning(system::open_temporary(), kContext);
  std::vector<char> piece(size_t{1} << 20);
  uint64_t size = 0;
  while (std::feof(pipe.get()) == 0) {
    const size_t count = std::fread(piece.data(), 1, piece.size(), pipe.get());
    if (std::ferror(pipe.get()) != 0 || std::fwrite(piece.data(), 1, count, copy.get()) != count) {
      fail(kContext, std::strerror(errno));
    }
    size += count;
  }
  if (std::fflush(copy.get()) != 0) fail(kContext, std::strerror(errno));
  return of_open_file(copy, size);
}

}  // namespace

Source Source::of_file(const std::filesystem::path& path) {
  std::error_code error;
  const bool is_pipe = system::is_pipe(path);
  const uint64_t size = is_pipe ? 0 : std::filesystem::file_size(path, error);
  if (error) fail(error.message());
  const File file = owning(system::open_to_read(path));
  return is_pipe ? of_pipe(file) : of_open_file(file, size);
}

Source Source::of_memory(std::span<const std::byte> bytes) {
  return {bytes.size(), [bytes](uint64_t offset, std::span<char> into) {
            if (!into.empty()) std::memcpy(into.data(), bytes.data() + offset, into.size());
          }};
}

}  // namespace pumice::graph
