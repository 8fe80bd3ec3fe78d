// pumice-run: runs an exported model on arrays in files.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

#include "cli/files.h"
#include "cli/matching.h"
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
  uint64_t seed = 0;
  LoadOptions loading;
  bool lists_devices = false;
  bool describes = false;
  bool prints_plan = false;
  bool times = false;
  bool prints_log = false;
};

std::vector<ArrayFile> load_inputs(const Options& options) {
  std::vector<ArrayFile> files;
  files.reserve(options.inputs.size());
  for (const fs::path& path : options.inputs) files.push_back(load_arrays(path));
  return files;
}

// Each array is freed once it is on the device.
Runs upload(const Device& device, std::vector<std::vector<Array>> given) {
  Runs runs;
  for (std::vector<Array>& arrays : given) {
    runs.emplace_back();
    for (Array& array : arrays)
      runs.back().emplace_back(device, array.dtype, array.shape, std::exchange(array.data, {}));
  }
  return runs;
}

std::vector<Array> run_in_turn(const Model& model, const Runs& runs) {
  std::vector<Array> arrays;
  for (const std::vector<Tensor>& inputs : runs) {
    for (const Tensor& output : model.run(inputs)) {
      arrays.push_back({output.dtype(), output.shape(), std::vector<std::byte>(output.bytes())});
      output.read(arrays.back().data);
    }
  }
  return arrays;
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
  const Matcher matcher(system::text_of(options.model),
                        loaded ? loaded->signature() : Signature::of(options.model));
  auto inputs = matcher.match_inputs(load_inputs(options), options.outputs);
  const bool reports = options.prints_plan || options.times || options.prints_log;
  std::vector<ArrayFile> files;
  if (!options.outputs.empty() || !reports)
    files = matcher.match_outputs(options.outputs, inputs.size());
  check_outputs(options.outputs, options.model);

  const Device device(options.device);
  const Model model = loaded ? *loaded : Model(device, options.model, options.loading);
  model.seed(options.seed);
  const Runs runs = upload(device, std::move(inputs));
  std::vector<Array> outputs = run_in_turn(model, runs);
  // A fault may have reached only the state.
  device.synchronize();
  print_reports(options, device, model, runs);
  for (size_t next = 0; ArrayFile& file : files) {
    for (NamedArray& each : file.arrays) each.array = std::move(outputs[next++]);
  }
  save_arrays(files);
}

// A list of files takes every word up to the next option, even a model that is named after it.
void find_model(Options& options, const fs::path& last_word) {
  for (const bool goes_by_place : {false, true}) {
    for (std::vector<fs::path>* list : {&options.outputs, &options.inputs}) {
      if (!options.model.empty() || list->size() < 2) continue;
      const std::string extension = text::keyword(system::text_of(list->back().extension()));
      if (goes_by_place ? list->back() == last_word && !format_named(last_word)
                        : extension == ".pt2") {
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

// CLI11 would read 010 as octal.
uint64_t typed_seed(const std::string& typed) {
  if (const auto seed = text::parse_whole_number<uint64_t>(text::trimmed(typed))) return *seed;
  throw Error("--seed is '" + typed + "', and not a whole number from 0 to 2^64 - 1");
}

int parse_and_run(const std::vector<std::string>& words) {
  Options options;
  std::string model;
  std::string seed = "0";
  CLI::App app("Runs a model from pumice.export on a Vulkan GPU.", "pumice-run");
  app.allow_windows_style_options(false);  // which would take /folder/model.pt2 for one
  app.add_option("model", model, "a lowered .pt2 file");
  add_paths(app, "-i,--input", options.inputs,
            ".npz or safetensors files, matched by name, and .npy files for the other inputs, in "
            "order; with state, for each run in turn");
  add_paths(app, "-o,--output", options.outputs,
            "a .npy file for each output, in order, or a .npz or .safetensors file for all of a "
            "run's, by name");
  app.add_option("--device", options.device, "the number of the device; 0, the best, by default");
  app.add_option("--seed", seed,
                 "the seed of the random numbers that the model draws; 0 by default")
      ->type_name("INT");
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
  options.seed = typed_seed(seed);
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
