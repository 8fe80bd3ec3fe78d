// Reads an archive and plans it, short of compiling kernels. Checksums would stop nearly every
// mutation at the door, so an input that is not a ZIP file is a list of entries to make one from:
// names and contents in turn, with kSeparator between.
#include <random>

#include "graph/planner/expand.h"
#include "graph/planner/fusion/fuser.h"
#include "graph/rewrites/rewrite.h"
#include "graph/runtime/constant_folding.h"
#include "graph/runtime/model_state.h"
#include "graph/serialization/archive.h"

namespace pumice::graph {
namespace {

constexpr std::string_view kSeparator = "\n--8<--\n";

std::string little_endian(uint64_t value, int bytes) {
  std::string text;
  for (; bytes > 0; --bytes, value >>= 8) text += static_cast<char>(value);
  return text;
}

std::string_view take_piece(std::string_view& rest) {
  const std::string_view piece = rest.substr(0, rest.find(kSeparator));
  rest.remove_prefix(std::min(rest.size(), piece.size() + kSeparator.size()));
  return piece;
}

std::string zipped(std::string_view rest) {
  std::string file;
  std::string directory;
  int count = 0;
  for (; !rest.empty(); ++count) {
    const std::string name(take_piece(rest));
    const std::string_view content = take_piece(rest);
    const std::string fields = concat(
        little_endian(0, 10), little_endian(crc32_of(content), 4), little_endian(content.size(), 4),
        little_endian(content.size(), 4), little_endian(name.size(), 4));
    directory += concat("PK\1\2", little_endian(0, 2), fields, little_endian(0, 10),
                        little_endian(file.size(), 4), name);
    file += concat("PK\3\4", fields, name, content);
  }
  return concat(file, directory, "PK\5\6", little_endian(0, 6), little_endian(count, 2),
                little_endian(directory.size(), 4), little_endian(file.size(), 6));
}

void plan(const Graph& graph, std::span<const int64_t> symbols) {
  std::vector<View> inputs;
  for (const int input : graph.inputs) {
    const Value& value = graph.values[input];
    inputs.push_back(View::contiguous({}, value.dtype, value.evaluate_sizes(symbols)));
  }
  gpu::Device& device = gpu::Device::get(0);
  Work work;
  expand(device, graph, inputs, symbols, work);
  fuse(device, work);
}

void read_and_plan(std::string_view file) {
  const Archive archive(Source::of_memory(std::as_bytes(std::span(file))));
  for (const Archive::Weight& weight : archive.weights()) archive.zip().read(weight.entry);
  const InitialState initial_state(archive);
  for (const Value& output : archive.signature().outputs()) archive.signature().describe(output);
  const Folding folding = fold(archive.graph(), archive.signature().count_variables());
  for (const FoldingStep& step : folding.steps) {
    plan({{}, archive.graph().values, step.inputs, step.nodes, step.outputs}, {});
  }
  plan(rewrite(folding.each_run), std::vector<int64_t>(archive.graph().symbols.size(), 3));
}

}  // namespace
}  // namespace pumice::graph

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

// Most changes of bytes only break the JSON, so every other mutation replaces a number in it.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  constexpr auto kNumbers =
      std::to_array<int64_t>({0, 1, 2, 3, 4, 5, 6, 8, 12, -1, -2, -7, 1 << 20, INT32_MAX,
                              int64_t{1} << 35, INT64_MAX, INT64_MIN});
  std::minstd_rand random(seed);
  std::string text(data, data + size);
  size_t start = random() % (size + 1);
  while ((start = text.find_first_of("-0123456789", start + 1)) != std::string::npos) {
    if (text[start - 1] == ' ' || text[start - 1] == '[') break;
  }
  if (random() % 2 == 0 || start == std::string::npos) return LLVMFuzzerMutate(data, size, most);
  const size_t length = text.find_first_not_of("-0123456789", start) - start;
  text.replace(start, length, std::to_string(kNumbers[random() % kNumbers.size()]));
  return text.copy(reinterpret_cast<char*>(data), most);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  try {
    pumice::graph::read_and_plan(input.starts_with("PK") ? std::string(input)
                                                         : pumice::graph::zipped(input));
  } catch (const pumice::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
