#include "cli/matching.h"

#include <gtest/gtest.h>

#include "support.h"

namespace pumice::cli {
namespace {

using Files = std::vector<ArrayFile>;
using Paths = std::vector<std::filesystem::path>;

// Each tensor is one byte, and each letter of a string names one.
std::vector<TensorInfo> infos(std::string_view names, DType dtype = DType::kUInt8) {
  std::vector<TensorInfo> all;
  for (const char name : names) all.push_back({{name}, dtype, {}, "uint8[]"});
  return all;
}

const Matcher kPlain("m", {infos("abc"), infos("xyz")});
const Matcher kWithState("m", {infos("ab"), infos("xy"), infos("s")});

ArrayFile npz(const std::vector<std::pair<std::string, char>>& values, const char* path = "f") {
  ArrayFile file{path, {}};
  for (const auto& [name, value] : values)
    file.arrays.push_back({name, {DType::kUInt8, {}, {static_cast<std::byte>(value)}}});
  return file;
}

ArrayFile npy(char value) { return npz({{"", value}}); }

// The values of each run and a semicolon, or the error.
std::string inputs(const Matcher& matcher, const Files& files, const Paths& outputs = {}) try {
  std::string values;
  for (const std::vector<Array>& run : matcher.match_inputs(files, outputs)) {
    for (const Array& array : run) values += static_cast<char>(array.data.at(0));
    values += ';';
  }
  return values;
} catch (const Error& error) {
  return error.what();
}

// The names in each file and a semicolon, or the error.
std::string outputs(const Matcher& matcher, const Paths& paths, size_t runs = 1) try {
  std::string names;
  for (const ArrayFile& file : matcher.match_outputs(paths, runs)) {
    for (const NamedArray& each : file.arrays) names += each.name;
    names += ';';
  }
  return names;
} catch (const Error& error) {
  return error.what();
}

TEST(Matching, NamesComeFirstAndTheRestFillInOrder) {
  EXPECT_EQ(inputs(kPlain, {npy('1'), npy('2'), npy('3')}), "123;");
  EXPECT_EQ(inputs(kPlain, {npz({{"c", '3'}, {"A", '1'}, {"b", '2'}})}), "123;");
  EXPECT_EQ(inputs(kPlain, {npy('2'), npz({{"a", '1'}}), npy('3')}), "123;");
  EXPECT_EQ(inputs(kPlain, {npz({{"c", '3'}}), npz({}), npz({{"b", '2'}, {"a", '1'}})}), "123;");
  EXPECT_EQ(inputs(kPlain, {npz({{"arr_1", '3'}, {"b", '2'}, {"arr_0", '1'}})}), "123;");
  EXPECT_EQ(inputs(kPlain, {npz({{"arr_0", '1'}}), npy('2'), npz({{"arr_0", '3'}})}), "123;");
}

TEST(Matching, AnInputMayBeNamedAsNumPyNamesByPlace) {
  Signature signature{infos("ab"), {}};
  signature.inputs[1].name = "arr_0";
  EXPECT_EQ(inputs({"m", signature}, {npz({{"arr_0", '2'}}), npy('1')}), "12;");
}

TEST(Matching, AWrongInputIsNamed) {
  const std::string all = "; the model has 3 inputs (a, b, c)";
  EXPECT_EQ(inputs(kPlain, {npy('1')}), "m: it has 3 inputs (a, b, c), but --input names 1");
  EXPECT_EQ(inputs(kPlain, {npz({{"a", '1'}, {"c", '3'}})}), "m: no file gives its input b");
  EXPECT_EQ(inputs(kPlain, {npz({{"d", '1'}})}), "f: d: no input has that name" + all);
  EXPECT_EQ(inputs(kPlain, {npz({{"arr_1", '1'}})}), "f: arr_1: no input has that name" + all);
  EXPECT_EQ(inputs(kPlain, {npz({{"a", '1'}}), npz({{"A", '1'}}, "g")}),
            "g: A: that input is given twice, first as f: a");
  EXPECT_EQ(inputs(kPlain, {npz({{"a", '1'}, {"b", '2'}}), npy('3'), npz({{"arr_0", '4'}})}),
            "f: arr_0: it is an array too many" + all);
  ArrayFile wrong = npz({{"a", '1'}, {"b", '2'}, {"c", '3'}});
  wrong.arrays[1].array.shape = {1};
  EXPECT_EQ(inputs(kPlain, {wrong}), "f: b: it is uint8[1], but the input b is uint8[]");
}

TEST(Matching, AModelWithStateRunsForEachSet) {
  const ArrayFile both = npz({{"b", '2'}, {"a", '1'}});
  EXPECT_EQ(inputs(kWithState, {both, npy('4'), npz({{"a", '3'}}), npy('5'), npy('6')}),
            "12;34;56;");
  EXPECT_EQ(inputs(kWithState, {npz({{"a", '1'}}), both}),
            "m: in run 1, no file gives its input b");
  EXPECT_EQ(inputs(kWithState, {both, npy('3')}), "m: in run 2, no file gives its input b");
  const Matcher without_inputs("m", {{}, infos("xy"), infos("s")});
  EXPECT_EQ(inputs(without_inputs, {}, {"1.npz", "2.npy", "3.npy", "4.safetensors"}), ";;;");
}

TEST(Matching, AFileWithNamesTakesTheRestOfItsRun) {
  EXPECT_EQ(outputs(kPlain, {"1.npz"}), "xyz;");
  EXPECT_EQ(outputs(kPlain, {"1.npy", "2.SAFETENSORS"}), "x;yz;");
  EXPECT_EQ(outputs(kPlain, {"1.npz", "2.npz", "3"}), "x;y;z;");
  EXPECT_EQ(outputs(kWithState, {"1.npz", "2.npy", "3.npy", "4.npz"}, 3), "xy;x;y;xy;");
  EXPECT_CONTAINS(outputs(kPlain, {"1.npz", "2.npy"}), "--output names 4, since a .npz");
  EXPECT_CONTAINS(outputs(kWithState, {"1.npz"}, 2), "--output names 2 for 2 runs, since");
}

TEST(Matching, WhatAFormatCannotHoldIsFoundBeforeARun) {
  const Matcher repeats("m", {{}, infos("xx")});
  EXPECT_CONTAINS(outputs(repeats, {"y.npz"}), "y.npz: two outputs are named x");
  EXPECT_EQ(outputs(repeats, {"1.npz", "2.npz"}), "x;x;");
  Signature signature{{}, infos("x", DType::kComplex128)};
  EXPECT_EQ(outputs({"m", signature}, {"y.npz"}), "x;");
  EXPECT_CONTAINS(outputs({"m", signature}, {"y.safetensors"}),
                  "x is complex128, which safetensors");
  signature.outputs[0].name = "__metadata__";
  EXPECT_CONTAINS(outputs({"m", signature}, {"y.safetensors"}), "reserves the name __metadata__");
}

}  // namespace
}  // namespace pumice::cli
