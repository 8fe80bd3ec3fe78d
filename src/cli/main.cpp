// pumice-run: runs an exported model on .npy files.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <set>

#include "cli/files.h"
#include "pumice/pumice.h"

namespace pumice::cli {
namespace {

namespace fs = std::filesystem;

struct Options {
  fs::path model;
  std::vector<fs::path> inputs;
  std::vector<fs::path> outputs;
  int device = 0;
  bool lists_devices = false;
  bool describes = false;
  bool prints_plan = false;
  bool times = false;
  bool prints_log = false;
};

void describe(const Signature& signature) {
  for (const auto& [role, tensors] :
       {std::pair("input", &signature.inputs), {"output", &signature.outputs}}) {
    for (const TensorInfo& info : *tensors) {
      std::printf("%-6s %s: %s\n", role, info.name.c_str(), info.description.c_str());
    }
  }
}

void check_count(const Options& options, const std::string& role, size_t given,
                 const std::vector<TensorInfo>& wanted) {
  if (given == wanted.size()) return;
  std::string names;
  for (const TensorInfo& info : wanted) names += (names.empty() ? "" : ", ") + info.name;
  throw Error(options.model.string() + ": it has " + std::to_string(wanted.size()) + " " + role +
              (wanted.size() == 1 ? " (" : "s (") + names + "), but --" + role + " names " +
              std::to_string(given));
}

void check_options(const Options& options, const Signature& signature) {
  check_count(options, "input", options.inputs.size(), signature.inputs);
  const bool only_reports = options.prints_plan || options.times || options.prints_log;
  if (!options.outputs.empty() || !only_reports) {
    check_count(options, "output", options.outputs.size(), signature.outputs);
  }
  std::set<fs::path> taken{fs::weakly_canonical(options.model)};
  for (const fs::path& path : options.outputs) {
    if (!fs::is_character_file(path) && !taken.insert(fs::weakly_canonical(path)).second) {
      throw Error(path.string() + ": it would overwrite the model or another output");
    }
  }
}

Array load_input(const fs::path& path, const TensorInfo& wanted) {
  const Array array = load_array(path);
  std::optional<Array> ready = converted(array, wanted.dtype);
  const auto fits = [](int64_t size, int64_t fixed) { return fixed < 0 || size == fixed; };
  if (ready && std::ranges::equal(array.shape, wanted.shape, fits)) return std::move(*ready);
  std::string shape;
  for (const int64_t size : array.shape)
    shape += (shape.empty() ? "" : ", ") + std::to_string(size);
  throw Error(path.string() + ": it is " + dtype_name(array.dtype) + "[" + shape +
              "], but the input " + wanted.name + " is " + wanted.description);
}

// As `pumice bench` does: the median of several batches, each between two synchronisations.
void print_time(const Device& device, const Model& model, const std::vector<Tensor>& inputs) {
  constexpr int kBatches = 7;
  constexpr double kBatchSeconds = 0.02;
  constexpr double kWarmUpSeconds = 0.4;
  const auto seconds_each = [&](int runs) {
    device.synchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < runs; ++i) model.run(inputs);
    device.synchronize();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / runs;
  };
  const auto median = [&](int runs) {
    std::array<double, kBatches> times{};
    for (double& time : times) time = seconds_each(runs);
    std::ranges::sort(times);
    return times[kBatches / 2];
  };
  // An idle GPU is slow to raise its clock.
  for (double warmed = 0; warmed < kWarmUpSeconds;) warmed += seconds_each(1);
  const double alone = median(1);
  const double queued = median(std::max(static_cast<int>(kBatchSeconds / alone), 1));
  std::printf("%.4f ms a run when queued, %.4f ms when each is waited for\n", queued * 1e3,
              alone * 1e3);
}

void print_log(const Device& device, const Model& model, const std::vector<Tensor>& inputs) {
  struct Row {
    std::string name;
    int count = 0;
    double microseconds = 0;
  };
  std::vector<Row> rows;
  for (const KernelTime& time : device.profile([&] { model.run(inputs); })) {
    auto row = std::ranges::find(rows, time.name, &Row::name);
    if (row == rows.end()) row = rows.insert(row, {time.name});
    ++row->count;
    row->microseconds += time.microseconds;
  }
  std::ranges::sort(rows, std::greater(), &Row::microseconds);
  std::printf("%12s %6s  %s\n", "total, us", "count", "kernel");
  for (const Row& row : rows)
    std::printf("%12.1f %6d  %s\n", row.microseconds, row.count, row.name.c_str());
}

void run(const Options& options) {
  if (options.lists_devices) {
    const std::vector<std::string> names = Device::names();
    if (names.empty()) Device();  // throws, saying why there is none
    for (size_t i = 0; i < names.size(); ++i) std::printf("%zu %s\n", i, names[i].c_str());
    return;
  }
  if (options.model.empty()) throw Error("name a model; see --help");
  const Signature signature = Signature::of(options.model);
  if (options.describes) return describe(signature);
  check_options(options, signature);
  std::vector<Array> arrays;
  arrays.reserve(options.inputs.size());
  for (const fs::path& path : options.inputs)
    arrays.push_back(load_input(path, signature.inputs[arrays.size()]));

  const Device device(options.device);
  const Model model(device, options.model);
  std::vector<Tensor> inputs;
  for (const Array& array : std::exchange(arrays, {}))
    inputs.emplace_back(device, array.dtype, array.shape, array.data);
  for (const Tensor& output : model.run(inputs)) {
    arrays.push_back({output.dtype(), output.shape(), std::vector<std::byte>(output.bytes())});
    output.read(arrays.back().data);
  }
  save_arrays(options.outputs, arrays);
  if (options.prints_plan) std::fputs(model.plan(inputs).c_str(), stdout);
  if (options.prints_log) print_log(device, model, inputs);
  if (options.times) print_time(device, model, inputs);
}

int parse_and_run(int count, char** words) {
  Options options;
  CLI::App app("Runs a model from pumice.export on a Vulkan GPU.", "pumice-run");
  app.add_option("model", options.model, "a lowered .pt2 file");
  app.add_option("-i,--input", options.inputs, "a .npy file for each input, in order");
  app.add_option("-o,--output", options.outputs, "a .npy file to write for each output, in order");
  app.add_option("--device", options.device, "the number of the device; 0, the best, by default");
  app.add_flag("--devices", options.lists_devices, "list the devices, and run nothing");
  app.add_flag("--describe", options.describes, "list the inputs and outputs, and run nothing");
  app.add_flag("--plan", options.prints_plan, "print the kernels of a run, and what fused");
  app.add_flag("--time", options.times, "time a run");
  app.add_flag("--log", options.prints_log, "print the GPU's time for each kernel");
  CLI11_PARSE(app, count, words);
  run(options);
  return 0;
}

}  // namespace
}  // namespace pumice::cli

int main(int count, char** words) {
  try {
    return pumice::cli::parse_and_run(count, words);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "pumice-run: %s\n", error.what());
    return 1;
  }
}
