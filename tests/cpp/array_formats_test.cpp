// The files in arrays/ were saved by NumPy and the safetensors package, and each holds kExpected.
// In the .npz files, the matrix is big-endian and in Fortran order.
#include <gtest/gtest.h>

#include <fstream>
#include <map>
#include <sstream>

#include "cli/bytes.h"
#include "cli/formats.h"
#include "support.h"
#include "zip/directory.h"

namespace pumice::cli {
namespace {

using Contents = std::map<std::string, std::pair<std::string, std::string>>;

template <class Number>
std::string bytes_of(std::initializer_list<Number> numbers) {
  return std::string(as_text(std::as_bytes(std::span(numbers))));
}

const Contents kExpected = {
    {"matrix", {"float32[2, 3]", bytes_of<float>({0, 1, 2, 3, 4, 5})}},
    {"scalar", {"int64[]", bytes_of<int64_t>({-7})}},
    {"empty", {"float16[0, 2]", ""}},
    {"größe", {"bool[3]", bytes_of<uint8_t>({1, 0, 1})}},
};
const std::vector<std::string> kSaved = {"stored.npz", "deflated.npz", "zip64.npz",
                                         "saved.safetensors"};

std::string saved(const std::string& name) {
  std::ostringstream bytes;
  bytes << std::ifstream(ARCHIVES "/../cpp/arrays/" + name, std::ios::binary).rdbuf();
  return bytes.str();
}

// It cannot seek.
struct Pipe : std::streambuf {
  explicit Pipe(std::string& bytes) {
    setg(bytes.data(), bytes.data(), bytes.data() + bytes.size());
  }
};

std::vector<NamedArray> arrays_in(const std::string& file) {
  std::istringstream stream(file);
  return read_arrays(stream);
}

Contents contents_of(const std::vector<NamedArray>& arrays) {
  Contents contents;
  for (const auto& [name, array] : arrays)
    contents[name] = {describe(array.dtype, array.shape), std::string(as_text(array.data))};
  return contents;
}

std::string written(const ArrayFile& file) {
  std::ostringstream stream;
  write_arrays(stream, file);
  return stream.str();
}

std::string complaint_about(const std::string& file) {
  return testing::message_of([&] { arrays_in(file); });
}

// With a field changed in the directory's first entry, which is the matrix's.
std::string with_field(std::string file, size_t offset, uint64_t value, int bytes) {
  return file.replace(file.find(zip::kDirectoryHeader) + offset, bytes,
                      little_endian(value, bytes));
}

std::string safetensors(const std::string& header, size_t data_bytes) {
  return little_endian(header.size(), 8) + header + std::string(data_bytes, '\1');
}

std::string listing(const std::string& name, const std::string& shape, const std::string& offsets,
                    const std::string& dtype = "U8") {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" +
         offsets + "}";
}

TEST(ArrayFormats, WhatOthersSavedIsReadFromFilesAndPipes) {
  for (const std::string& name : kSaved) {
    std::string file = saved(name);
    EXPECT_EQ(contents_of(arrays_in(file)), kExpected) << name;
    Pipe pipe(file);
    std::istream stream(&pipe);
    EXPECT_EQ(contents_of(read_arrays(stream)), kExpected) << name;
  }
}

TEST(ArrayFormats, WhatIsWrittenIsReadBack) {
  const std::vector<NamedArray> arrays = arrays_in(saved("stored.npz"));
  for (const auto& [path, place, mark] :
       {std::tuple("y.npz", 0, 'P'), {"Y.NPZ", 0, 'P'}, {"y.SafeTensors", 8, '{'}}) {
    const std::string file = written({path, arrays});
    EXPECT_EQ(file[place], mark) << path;
    EXPECT_EQ(contents_of(arrays_in(file)), kExpected) << path;
  }
}

TEST(ArrayFormats, AFileWithoutArraysIsReadBack) {
  for (const char* name : {"a.npz", "a.safetensors"}) {
    std::ostringstream file;
    write_arrays(file, {name, {}});
    EXPECT_TRUE(arrays_in(file.str()).empty()) << name;
  }
}

TEST(ArrayFormats, NpyFilesMayFollowEachOtherInAPipe) {
  const std::vector<NamedArray> arrays = arrays_in(saved("stored.npz"));
  std::string files;
  for (const NamedArray& each : arrays) files += written({"-", {each}});
  Pipe pipe(files);
  std::istream stream(&pipe);
  for (const NamedArray& each : arrays)
    EXPECT_EQ(contents_of(read_arrays(stream)).at(""), kExpected.at(each.name));
  EXPECT_EQ(testing::message_of([&] { read_arrays(stream); }), "it is empty");
}

TEST(ArrayFormats, AFileThatIsCutAnywhereIsRefused) {
  for (const std::string& name : kSaved) {
    const std::string file = saved(name);
    // The last 2 bytes of a ZIP file, and the last 22 after ZIP64's records, repeat or say nothing.
    const size_t needed = file.size() - (name == "zip64.npz" ? 18 : name.ends_with("npz") ? 2 : 0);
    for (size_t size = 9; size < needed; ++size)
      ASSERT_PRED_FORMAT2(::testing::IsSubstring, "cut short",
                          complaint_about(file.substr(0, size)))
          << name << " at " << size;
  }
}

TEST(ArrayFormats, AChangedByteNeverChangesAnNpzFilesData) {
  for (const char* name : {"stored.npz", "deflated.npz"}) {
    const std::string file = saved(name);
    for (size_t at = 0; at < file.find(zip::kDirectoryHeader); ++at) {
      std::string changed = file;
      changed[at] ^= 4;
      if (complaint_about(changed).empty()) {
        ASSERT_EQ(contents_of(arrays_in(changed)), kExpected) << name << " at " << at;
      }
    }
  }
}

TEST(ArrayFormats, AnNpzFilesFaultIsNamed) {
  constexpr size_t kFlags = 8, kMethod = 10, kChecksum = 16, kStoredSize = 20, kSize = 24;
  const std::string file = saved("deflated.npz");
  for (const auto& [changed, complaint] : {
           std::pair(with_field(file, kFlags, 1, 2), "matrix.npy: it is encrypted"),
           {with_field(file, kMethod, 12, 2), "matrix.npy: it is compressed by ZIP's method 12"},
           {with_field(file, kChecksum, 0, 4), "matrix.npy: it is damaged: its checksum is wrong"},
           {with_field(file, kStoredSize, 20, 4), "matrix.npy: it is cut short or damaged"},
           {with_field(file, kSize, 140, 4), "matrix.npy: it is cut short"},
           {with_field(file, kSize, 160, 4), "matrix.npy: 8 bytes follow its array"},
           {with_field(file, kSize, 1 << 20, 4), "matrix.npy: it is cut short or damaged"},
           {with_field(file, kSize, 1U << 31, 4), "zip bomb"},
       }) {
    EXPECT_CONTAINS(complaint_about(changed), complaint);
  }
}

TEST(ArrayFormats, ASafetensorsHeaderMayBeInAnyOrderAndPadded) {
  const std::string header = " { " + listing("b", "[1]", "[2, 4]", "BF16") +
                             R"(, "__metadata__": null, )" + listing("none", "[0]", "[2, 2]") +
                             ",\n" + listing("\\u0061", "[2]", "[0, 2]") + "}";
  const Contents expected = {
      {"a", {"uint8[2]", "\1\1"}}, {"b", {"bfloat16[1]", "\1\1"}}, {"none", {"uint8[0]", ""}}};
  // So the length starts with every byte, those of the other formats' magic numbers too.
  for (size_t spaces = 0; spaces < 256; ++spaces)
    ASSERT_EQ(contents_of(arrays_in(safetensors(header + std::string(spaces, ' '), 4))), expected);
  EXPECT_TRUE(arrays_in(safetensors("{}", 0)).empty());
}

TEST(ArrayFormats, ASafetensorsFilesFaultIsNamed) {
  const std::string first = listing("a", "[2]", "[0,2]") + ",";
  const std::string malformed = "its header is malformed";
  for (const auto& [members, complaint] : std::vector<std::pair<std::string, std::string>>{
           {listing("a", "[3]", "[0,4]"), "a: it is uint8[3], but has 4 bytes of data"},
           {listing("a", "[4294967296,4294967296]", "[0,0]"), "but has 0 bytes"},
           {listing("a", "[4]", "[0,4]", "F8_E5M2"), "a: its dtype 'F8_E5M2' is not"},
           {listing("a", "[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,4]", "[0,4]"), "more than 16 dim"},
           {listing("a", "[1099511627776]", "[0,1099511627776]"), "it is cut short"},
           {listing("a", "[3]", "[0,3]"), "it has bytes after its last tensor"},
           {first + listing("b", "[3]", "[1,4]"), "b: its data overlaps another's"},
           {first + listing("b", "[1]", "[3,4]"), "b: its data follows a gap"},
           {listing("a", "[-4]", "[0,4]"), malformed},
           {listing("a", "[4.0]", "[0,4]"), malformed},
           {listing("a", "[18446744073709551615]", "[0,4]"), malformed},
           {listing("a", "4", "[0,4]"), malformed},
           {listing("a", "[4]", "[4,0]"), malformed},
           {listing("a", "[4]", "[4]"), malformed},
           {listing("a", std::string(100000, '['), "[0,4]"), malformed},
           {R"("a":{})", malformed},
           {R"("a":4)", malformed},
           {first, malformed},
       }) {
    EXPECT_CONTAINS(complaint_about(safetensors("{" + members + "}", 4)), complaint);
  }
  EXPECT_CONTAINS(complaint_about(little_endian(1 << 30, 8) + "{}"), "its header is longer");
}

TEST(ArrayFormats, BothArraysOfARepeatedNameAreKept) {
  const std::string members = listing("a", "[2]", "[0,2]") + "," + listing("a", "[2]", "[2,4]");
  EXPECT_EQ(arrays_in(safetensors("{" + members + "}", 4)).size(), 2U);
}

}  // namespace
}  // namespace pumice::cli
