#include "cli/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <nlohmann/json.hpp>
#include <ostream>

namespace pumice::cli {
namespace {

using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little, "safetensors' data is little-endian");

constexpr int kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // as the format has it
constexpr size_t kDataAlignment = 8;
constexpr std::string_view kMetadata = "__metadata__";

constexpr auto kDTypes = std::to_array<std::pair<std::string_view, DType>>({
    {"BOOL", DType::kBool},
    {"U8", DType::kUInt8},
    {"U16", DType::kUInt16},
    {"U32", DType::kUInt32},
    {"U64", DType::kUInt64},
    {"I8", DType::kInt8},
    {"I16", DType::kInt16},
    {"I32", DType::kInt32},
    {"I64", DType::kInt64},
    {"F16", DType::kFloat16},
    {"BF16", DType::kBFloat16},
    {"F32", DType::kFloat32},
    {"F64", DType::kFloat64},
    {"C64", DType::kComplex64},
});

[[noreturn]] void fail_header() { throw Error("its header is malformed"); }

// A tensor, as the header lists it.
struct Listed {
  NamedArray tensor;
  std::pair<int64_t, int64_t> offsets;
};

std::vector<int64_t> whole_numbers(const Json& list) {
  const auto is_whole = [](const Json& item) {
    return item.is_number_unsigned() && item.get<int64_t>() >= 0;
  };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_whole)) fail_header();
  return list.get<std::vector<int64_t>>();
}

DType dtype_named(const std::string& code) {
  for (const auto& [text, dtype] : kDTypes) {
    if (text == code) return dtype;
  }
  throw Error("its dtype '" + code.substr(0, 16) + "' is not one that a model takes");
}

Listed read_listing(const std::string& name, const Json& fields) try {
  const DType dtype = dtype_named(fields.at("dtype").get<std::string>());
  const std::vector<int64_t> shape = whole_numbers(fields.at("shape"));
  const std::vector<int64_t> offsets = whole_numbers(fields.at("data_offsets"));
  if (offsets.size() != 2 || offsets[1] < offsets[0]) fail_header();
  if (const size_t bytes = offsets[1] - offsets[0]; count_bytes(dtype, shape) != bytes) {
    throw Error("it is " + describe(dtype, shape) + ", but has " + std::to_string(bytes) +
                " bytes of data");
  }
  return {{name, {dtype, shape, {}}}, {offsets[0], offsets[1]}};
} catch (const Error& error) {
  throw Error(name + ": " + error.what());
}

// Tensors are taken as they are parsed, since a JSON object would keep only one of each name.
std::vector<Listed> read_header(std::string_view text) try {
  using Event = Json::parse_event_t;
  std::vector<Listed> listed;
  std::string name;
  const auto visit = [&](int depth, Event event, const Json& parsed) {
    // The header, and each member of it, is an object. A member may hold flat lists.
    if (event == Event::object_start || event == Event::array_start) {
      if (depth > 2 || (depth == 2) != (event == Event::array_start)) fail_header();
    } else if (depth == 1 && event == Event::key) {
      name = parsed.get<std::string>();
    } else if (depth == 1) {
      if (name != kMetadata) listed.push_back(read_listing(name, parsed));
      return event == Event::value;  // drops the object
    }
    return true;
  };
  if (!Json::parse(text, visit).is_object()) fail_header();
  return listed;
} catch (const Json::exception&) {
  fail_header();
}

std::string code_of(const NamedArray& tensor) {
  for (const auto& [text, dtype] : kDTypes) {
    if (dtype == tensor.array.dtype) return std::string(text);
  }
  throw Error("the output " + tensor.name + " is " + dtype_name(tensor.array.dtype) +
              ", which safetensors lacks; .npz has it");
}

}  // namespace

bool is_safetensors(std::string_view start) {
  return start.size() > kLengthBytes && start.substr(4, 4) == std::string(4, '\0') &&
         start.find_first_of("{ \t\r\n", kLengthBytes) == kLengthBytes;
}

std::vector<NamedArray> read_safetensors(StreamReader& file) {
  const uint64_t length = from_little_endian(file.take(kLengthBytes));
  if (length > kMaxHeaderBytes) throw Error("its header is longer than the format allows");
  std::vector<Listed> listed = read_header(as_text(file.take(length)));
  std::ranges::stable_sort(listed, {}, &Listed::offsets);
  std::vector<NamedArray> arrays;
  for (int64_t end = 0; auto& [tensor, offsets] : listed) {
    if (offsets.first != end) {
      throw Error(tensor.name + ": its data " +
                  (offsets.first < end ? "overlaps another's" : "follows a gap"));
    }
    end = offsets.second;
    tensor.array.data = file.take(end - offsets.first);
    arrays.push_back(std::move(tensor));
  }
  if (!file.peek(1).empty()) throw Error("it has bytes after its last tensor");
  return arrays;
}

void write_safetensors(std::ostream& file, const std::vector<NamedArray>& arrays) {
  // The widest first, so that each is aligned for a reader that maps the file.
  std::vector<const NamedArray*> in_order;
  in_order.reserve(arrays.size());
  for (const NamedArray& each : arrays) in_order.push_back(&each);
  std::ranges::stable_sort(in_order, std::greater(),
                           [](const NamedArray* each) { return dtype_bytes(each->array.dtype); });
  Json header = Json::object();
  for (uint64_t offset = 0; const NamedArray* each : in_order) {
    if (each->name == kMetadata) throw Error("safetensors reserves the name " + each->name);
    const uint64_t end = offset + each->array.data.size();
    header[each->name] = {
        {"dtype", code_of(*each)}, {"shape", each->array.shape}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = header.dump();
  while (text.size() % kDataAlignment != 0) text += ' ';
  file << little_endian(text.size(), kLengthBytes) << text;
  for (const NamedArray* each : in_order) file << as_text(each->array.data);
}

}  // namespace pumice::cli
