// pumice-run: runs an exported model on .npy files.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "cli/files.h"
#include "cli/reports.h"
#include "pumice/pumice.h"
#include "system/environment.h"
#include "system/files.h"
#include "system/paths.h"
#include "system/process.h"
#include "text/printable.h"
#include "text/typed.h"

namespace pumice::cli {
namespace {

namespace fs = std::filesystem;

struct Options {
  fs::path model;
  std::vector<fs::path> inputs;
  std::vector<fs::path> outputs;
  int device = 0;
  LoadOptions loading;
  bool lists_devices = false;
  bool describes = false;
  bool prints_plan = false;
  bool times = false;
  bool prints_log = false;
};

// A model that has state runs once for each set of files that it is given.
size_t count_runs(const Options& options, const Signature& signature) {
  if (signature.state.empty()) return 1;
  const size_t given = (signature.inputs.empty() ? options.outputs : options.inputs).size();
  const size_t each = (signature.inputs.empty() ? signature.outputs : signature.inputs).size();
  return each == 0 ? 1 : std::max<size_t>((given + each - 1) / each, 1);
}

void check_count(const Options& options, const std::string& role, size_t given,
                 const std::vector<TensorInfo>& wanted, size_t runs) {
  if (given == wanted.size() * runs) return;
  std::string names;
  for (const TensorInfo& info : wanted) names += (names.empty() ? "" : ", ") + info.name;
  throw Error(system::text_of(options.model) + ": it has " + std::to_string(wanted.size()) + " " +
              role + (wanted.size() == 1 ? " (" : "s (") + names + "), but --" + role + " names " +
              std::to_string(given) + (runs > 1 ? " for " + std::to_string(runs) + " runs" : ""));
}

void check_options(const Options& options, const Signature& signature) {
  const size_t runs = count_runs(options, signature);
  check_count(options, "input", options.inputs.size(), signature.inputs, runs);
  const bool only_reports = options.prints_plan || options.times || options.prints_log;
  if (!options.outputs.empty() || !only_reports) {
    check_count(options, "output", options.outputs.size(), signature.outputs, runs);
  }
  check_outputs(options.outputs, options.model);
}

Array load_input(const fs::path& path, const TensorInfo& wanted) try {
  Array array = load_array(path);
  const auto fits = [](int64_t size, int64_t fixed) { return fixed < 0 || size == fixed; };
  std::string shape;
  for (const int64_t size : array.shape)
    shape += (shape.empty() ? "" : ", ") + std::to_string(size);
  const DType dtype = array.dtype;
  if (std::ranges::equal(array.shape, wanted.shape, fits)) {
    if (auto ready = converted(std::move(array), wanted.dtype)) return std::move(*ready);
  }
  throw Error(system::text_of(path) + ": it is " + dtype_name(dtype) + "[" + shape +
              "], but the input " + wanted.name + " is " + wanted.description);
} catch (const std::bad_alloc&) {
  throw Error(system::text_of(path) + ": it is too large for this computer's memory");
}

void flush_standard_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw Error(std::string("standard output cannot be written: ") + std::strerror(errno));
  }
}

void print_reports(const Options& options, const Device& device, const Model& model,
                   const Runs& runs) {
  std::FILE* to = std::ranges::any_of(options.outputs, is_standard_output) ? stderr : stdout;
  if (options.prints_plan) std::fputs(model.plan(runs.back()).c_str(), to);
  if (options.prints_log) print_log(to, device, model, runs);
  if (options.times) print_time(to, device, model, runs);
  flush_standard_output();
}

void run(const Options& options) {
  if (options.lists_devices) {
    const std::vector<std::string> names = Device::names();
    if (names.empty()) Device();  // throws, saying why there is none
    for (size_t i = 0; i < names.size(); ++i) std::printf("%zu %s\n", i, names[i].c_str());
    return;
  }
  if (options.model.empty()) throw Error("name a model; see --help");
  if (options.describes) return print_signature(stdout, Signature::of(options.model));
  // Mistakes are found before the weights are loaded, except from a pipe, which is read only once.
  std::optional<Model> loaded;
  if (system::is_pipe(options.model)) {
    loaded.emplace(Device(options.device), options.model, options.loading);
  }
  const Signature signature = loaded ? loaded->signature() : Signature::of(options.model);
  check_options(options, signature);
  std::vector<Array> arrays;
  arrays.reserve(options.inputs.size());
  for (const fs::path& path : options.inputs)
    arrays.push_back(load_input(path, signature.inputs[arrays.size() % signature.inputs.size()]));

  const Device device(options.device);
  const Model model = loaded ? *loaded : Model(device, options.model, options.loading);
  Runs runs(count_runs(options, signature));
  for (size_t i = 0; const Array& array : std::exchange(arrays, {}))
    runs[i++ / signature.inputs.size()].emplace_back(device, array.dtype, array.shape, array.data);
  for (const std::vector<Tensor>& inputs : runs) {
    for (const Tensor& output : model.run(inputs)) {
      arrays.push_back({output.dtype(), output.shape(), std::vector<std::byte>(output.bytes())});
      output.read(arrays.back().data);
    }
  }
  // A fault may have reached only the state.
  device.synchronize();
  print_reports(options, device, model, runs);
  save_arrays(options.outputs, arrays);
}

// A list of files takes every word up to the next option, even a model that is named after it.
void find_model(Options& options, const fs::path& last_word) {
  for (const bool goes_by_place : {false, true}) {
    for (std::vector<fs::path>* list : {&options.outputs, &options.inputs}) {
      if (!options.model.empty() || list->size() < 2) continue;
      const std::string extension = text::keyword(system::text_of(list->back().extension()));
      if (goes_by_place ? list->back() == last_word && extension != ".npy" : extension == ".pt2") {
        options.model = list->back();
        list->pop_back();
      }
    }
  }
}

fs::path typed_path(const std::string& typed) { return system::with_home(system::path_of(typed)); }

// CLI11 would read a path in the user's code page on Windows.
void add_paths(CLI::App& app, const std::string& name, std::vector<fs::path>& paths,
               const std::string& description) {
  const auto add = [&paths](const std::vector<std::string>& words) {
    for (const std::string& word : words) paths.push_back(typed_path(word));
  };
  app.add_option_function<std::vector<std::string>>(name, add, description);
}

int parse_and_run(const std::vector<std::string>& words) {
  Options options;
  std::string model;
  CLI::App app("Runs a model from pumice.export on a Vulkan GPU.", "pumice-run");
  app.add_option("model", model, "a lowered .pt2 file");
  add_paths(app, "-i,--input", options.inputs,
            "a .npy file for each input, in order; with state, for each run in turn");
  add_paths(app, "-o,--output", options.outputs, "a .npy file to write for each output, in order");
  app.add_option("--device", options.device, "the number of the device; 0, the best, by default");
  app.add_flag("--allow-shaders", options.loading.allow_shaders,
               "run the shaders that the model carries; they are code, so it must be trusted");
  app.add_flag("--devices", options.lists_devices, "list the devices, and run nothing");
  app.add_flag("--describe", options.describes,
               "list the inputs, outputs and state, and run nothing");
  app.add_flag("--plan", options.prints_plan, "print the kernels of a run, and what fused");
  app.add_flag("--time", options.times, "time a run");
  app.add_flag("--log", options.prints_log, "print the GPU's time for each kernel");
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend() - 1));
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  }
  options.model = typed_path(model);
  find_model(options, typed_path(words.back()));
  if (options.model == "-") options.model = system::standard_input();
  run(options);
  return 0;
}

}  // namespace
}  // namespace pumice::cli

int main(int count, char** words) {
  pumice::system::prepare_standard_streams();
  try {
    const int status = pumice::cli::parse_and_run(pumice::system::arguments(count, words));
    pumice::cli::flush_standard_output();
    return status;
  } catch (const std::bad_alloc&) {
    std::fputs("pumice-run: this computer has run out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "pumice-run: %s\n", pumice::text::printable(error.what()).c_str());
  }
  return 1;
}
