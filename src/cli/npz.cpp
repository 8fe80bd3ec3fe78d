#include "cli/npz.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <new>
#include <ostream>

#include "cli/npy.h"
#include "zip/directory.h"

namespace pumice::cli {
namespace {

constexpr std::string_view kExtension = ".npy";
constexpr uint64_t kMaxEntries = 1 << 16;
constexpr uint64_t kDeflateMaxRatio = 1032;
// A mask of zeros compresses as well as a bomb does, so only a file that passes both is refused.
constexpr uint64_t kBombBytes = uint64_t{1} << 30;
constexpr uint64_t kBombRatio = 100;

// zlib counts in 32 bits.
uInt piece_of(size_t bytes) { return static_cast<uInt>(std::min(bytes, size_t{1} << 30)); }

uint32_t crc32_of(std::string_view bytes, uint32_t crc = 0) {
  for (; !bytes.empty(); bytes.remove_prefix(piece_of(bytes.size())))
    crc = crc32(crc, reinterpret_cast<const Bytef*>(bytes.data()), piece_of(bytes.size()));
  return crc;
}

// Inflates only what is taken.
class EntryReader {
 public:
  EntryReader(const zip::Entry& entry, std::string_view stored)
      : entry_(entry), stored_(stored), left_(entry.size) {
    if (entry.is_encrypted) throw Error("it is encrypted");
    if (entry.method != zip::kStored && entry.method != zip::kDeflated) {
      throw Error("it is compressed by ZIP's method " + std::to_string(entry.method) +
                  ", and not by deflate, which NumPy uses");
    }
    if (entry.size / kDeflateMaxRatio > stored.size()) zip::fail_damaged();
    if (inflateInit2(&stream_, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  EntryReader(const EntryReader&) = delete;
  EntryReader& operator=(const EntryReader&) = delete;
  ~EntryReader() { inflateEnd(&stream_); }

  Bytes take(size_t count) {
    if (count > left_) fail_cut_short();
    left_ -= count;
    Bytes bytes(count);
    if (entry_.method == zip::kDeflated) {
      inflate_into(bytes);
    } else {
      stored_.remove_prefix(stored_.copy(reinterpret_cast<char*>(bytes.data()), count));
    }
    checksum_ = crc32_of(as_text(bytes), checksum_);
    return bytes;
  }

  void finish() const {
    if (left_ != 0) throw Error(std::to_string(left_) + " bytes follow its array");
    if (checksum_ != entry_.checksum) throw Error("it is damaged: its checksum is wrong");
  }

 private:
  void inflate_into(std::span<std::byte> rest) {
    while (!rest.empty()) {
      stream_.next_in = reinterpret_cast<const Bytef*>(stored_.data());
      stream_.avail_in = piece_of(stored_.size());
      stream_.next_out = reinterpret_cast<Bytef*>(rest.data());
      stream_.avail_out = piece_of(rest.size());
      const int status = inflate(&stream_, Z_NO_FLUSH);
      if (status == Z_MEM_ERROR) throw std::bad_alloc();
      stored_.remove_prefix(piece_of(stored_.size()) - stream_.avail_in);
      rest = rest.subspan(piece_of(rest.size()) - stream_.avail_out);
      if (status != Z_OK && !(status == Z_STREAM_END && rest.empty())) zip::fail_damaged();
    }
  }

  zip::Entry entry_;
  std::string_view stored_;
  uint64_t left_;
  uint32_t checksum_ = 0;
  z_stream stream_{};
};

// By the total, since entries may share their bytes.
void refuse_bomb(const zip::Directory& directory, uint64_t file_bytes) {
  uint64_t allowed = std::max(kBombBytes, kBombRatio * file_bytes);
  for (const auto& [name, entry] : directory) {
    if (entry.size > allowed) {
      throw Error("it would inflate to over 1 GiB, and over " + std::to_string(kBombRatio) +
                  " times its size, as a zip bomb does. If that is meant, save it uncompressed");
    }
    allowed -= entry.size;
  }
}

// Every size and offset is in ZIP64's records, so that large files take no path of their own.
class ZipWriter {
 public:
  explicit ZipWriter(std::ostream& file) : file_(file) {}

  void add(const std::string& name, std::string_view header, std::string_view data) {
    constexpr uint64_t kNamesAreUtf8 = 1 << 11;
    constexpr uint64_t kFirstOf1980 = 0x21 << 16;
    if (name.size() > 0xFFFF) throw Error("an output's name is too long for a ZIP file");
    const std::string sizes = repeated(little_endian(header.size() + data.size(), 8));
    const std::string common = little_endian(kVersion, 2) + little_endian(kNamesAreUtf8, 2) +
                               little_endian(zip::kStored, 2) + little_endian(kFirstOf1980, 4) +
                               little_endian(crc32_of(data, crc32_of(header)), 4) +
                               repeated(little_endian(zip::kOverflowed, 4)) +
                               little_endian(name.size(), 2);
    const std::string listed = wide_record(sizes + little_endian(offset_, 8));
    directory_ += std::string(zip::kDirectoryHeader) + little_endian(kVersion, 2) + common +
                  little_endian(listed.size(), 2) + little_endian(0, 10) +
                  little_endian(zip::kOverflowed, 4) + name + listed;
    ++count_;
    const std::string local = wide_record(sizes);
    write({zip::kLocalHeader, common, little_endian(local.size(), 2), name, local, header, data});
  }

  void finish() {
    // NumPy knows an empty file by its starting with the plain record.
    if (count_ == 0) return write({zip::kEnd, std::string(18, '\0')});
    const std::string place = little_endian(directory_.size(), 8) + little_endian(offset_, 8);
    write({directory_});
    const std::string wide_end = little_endian(offset_, 8);
    write({zip::kWideEnd, little_endian(zip::kWideEndBytes - 12, 8),
           repeated(little_endian(kVersion, 2)), little_endian(0, 8),
           repeated(little_endian(count_, 8)), place});
    write({zip::kWideEndLocator, little_endian(0, 4), wide_end, little_endian(1, 4)});
    write({zip::kEnd, little_endian(0, 4), std::string(12, '\xFF'), little_endian(0, 2)});
  }

 private:
  static constexpr uint64_t kVersion = 45;  // the first with ZIP64

  static std::string repeated(const std::string& field) { return field + field; }

  static std::string wide_record(const std::string& fields) {
    return little_endian(zip::kWideRecord, 2) + little_endian(fields.size(), 2) + fields;
  }

  void write(std::initializer_list<std::string_view> pieces) {
    for (const std::string_view piece : pieces) {
      file_ << piece;
      offset_ += piece.size();
    }
  }

  std::ostream& file_;
  uint64_t offset_ = 0;
  uint64_t count_ = 0;
  std::string directory_;
};

}  // namespace

bool is_zip(std::string_view start) {
  return start.starts_with(zip::kLocalHeader) || start.starts_with(zip::kEnd);
}

std::vector<NamedArray> read_npz(std::string_view file) {
  const zip::File archive{file.size(), [&](uint64_t offset, std::span<char> into) {
                            file.copy(into.data(), into.size(), offset);
                          }};
  const zip::Directory directory = zip::read_directory(archive, kMaxEntries);
  refuse_bomb(directory, file.size());
  std::vector<NamedArray> arrays;
  for (const auto& [name, entry] : directory) {
    try {
      EntryReader reader(entry, file.substr(archive.start_of(entry), entry.stored_size));
      arrays.push_back({name, read_npy([&](size_t count) { return reader.take(count); })});
      reader.finish();
    } catch (const Error& error) {
      throw Error(name + ": " + error.what());
    }
    if (name.ends_with(kExtension)) arrays.back().name.resize(name.size() - kExtension.size());
  }
  return arrays;
}

void write_npz(std::ostream& file, const std::vector<NamedArray>& arrays) {
  ZipWriter archive(file);
  for (const NamedArray& each : arrays) {
    encode_npy(each.array, [&](std::string_view header, std::string_view data) {
      archive.add(each.name + std::string(kExtension), header, data);
    });
  }
  archive.finish();
}

}  // namespace pumice::cli
