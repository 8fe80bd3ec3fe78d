#include "cli/matching.h"

#include <algorithm>
#include <numeric>
#include <sstream>

#include "system/paths.h"
#include "text/typed.h"

namespace pumice::cli {
namespace {

using Infos = std::vector<TensorInfo>;
using Paths = std::vector<std::filesystem::path>;

constexpr const char* kTooMany = "it is an array too many";

// Such as "2 inputs (x, mask)".
std::string listed(const std::string& role, const Infos& infos) {
  std::string names;
  for (const TensorInfo& info : infos) names += (names.empty() ? "" : ", ") + info.name;
  return std::to_string(infos.size()) + " " + role + (infos.size() == 1 ? " (" : "s (") + names +
         ")";
}

std::string miscount(const std::string& role, const Infos& infos, size_t given, size_t runs) {
  return "it has " + listed(role, infos) + ", but --" + role + " names " + std::to_string(given) +
         (runs > 1 ? " for " + std::to_string(runs) + " runs" : "");
}

size_t count_runs(const Signature& signature, size_t given, size_t each) {
  return signature.state.empty() || each == 0 ? 1 : std::max<size_t>((given + each - 1) / each, 1);
}

// Exporting puts the names of `forward`'s arguments in lower case.
std::optional<size_t> find_input(const Infos& inputs, const std::string& name) {
  for (const std::string& spelling : {name, text::keyword(name)}) {
    const auto found = std::ranges::find(inputs, spelling, &TensorInfo::name);
    if (found != inputs.end()) return found - inputs.begin();
  }
  return std::nullopt;
}

// The arrays that are given for one run.
class Run {
 public:
  explicit Run(const Infos& inputs) : inputs_(inputs), named_(inputs.size()) {}

  size_t size() const { return size_; }

  void add(ArrayFile file) {
    std::vector<NamedArray>& arrays = file.arrays;
    size_ += arrays.size();
    const auto given = [&](NamedArray& each) {
      const std::string label =
          system::text_of(file.path) + (each.name.empty() ? "" : ": ") + each.name;
      return Given{label, std::move(each.array)};
    };
    for (size_t place = 0;; ++place) {
      const std::string name = "arr_" + std::to_string(place);
      const auto found = std::ranges::find(arrays, name, &NamedArray::name);
      if (found == arrays.end() || find_input(inputs_, name)) break;
      add_unnamed(given(*found));
      arrays.erase(found);
    }
    for (NamedArray& each : arrays) {
      if (each.name.empty()) {
        add_unnamed(given(each));
      } else {
        add_named(each.name, given(each));
      }
    }
  }

  // `subject` starts the complaint about an input that is missing.
  std::vector<Array> finish(const std::string& subject) {
    std::vector<Array> arrays;
    auto next = unnamed_.begin();
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!named_[i] && next == unnamed_.end()) {
        throw Error(subject + "no file gives its input " + inputs_[i].name);
      }
      arrays.push_back(fitted(std::move(named_[i] ? *named_[i] : *next++), inputs_[i]));
    }
    if (next != unnamed_.end()) fail_extra(*next, kTooMany);
    return arrays;
  }

 private:
  struct Given {
    std::string label;
    Array array;
  };

  [[noreturn]] void fail_extra(const Given& given, const std::string& cause) const {
    throw Error(given.label + ": " + cause + "; the model has " + listed("input", inputs_));
  }

  void add_unnamed(Given given) {
    if (unnamed_.size() == inputs_.size()) fail_extra(given, kTooMany);
    unnamed_.push_back(std::move(given));
  }

  void add_named(const std::string& name, Given given) {
    const std::optional<size_t> place = find_input(inputs_, name);
    if (!place) fail_extra(given, "no input has that name");
    if (const std::optional<Given>& first = named_[*place]) {
      throw Error(given.label + ": that input is given twice, first as " + first->label);
    }
    named_[*place] = std::move(given);
  }

  static Array fitted(Given given, const TensorInfo& wanted) try {
    const auto fits = [](int64_t size, int64_t fixed) { return fixed < 0 || size == fixed; };
    const std::string description = describe(given.array.dtype, given.array.shape);
    if (std::ranges::equal(given.array.shape, wanted.shape, fits)) {
      if (auto ready = converted(std::move(given.array), wanted.dtype)) return std::move(*ready);
    }
    throw Error(given.label + ": it is " + description + ", but the input " + wanted.name + " is " +
                wanted.description);
  } catch (const std::bad_alloc&) {
    throw Error(given.label + ": it is too large for this computer's memory");
  }

  const Infos& inputs_;
  std::vector<std::optional<Given>> named_;
  std::vector<Given> unnamed_;
  size_t size_ = 0;
};

// How many outputs each file takes, if one that has names takes the rest of its run's.
std::vector<size_t> count_shares(const Paths& paths, size_t each_run) {
  std::vector<size_t> shares;
  for (size_t taken = 0; const std::filesystem::path& path : paths) {
    const bool takes_rest = ArrayFile{path, {}}.format() != Format::kNpy && each_run > 0;
    taken += shares.emplace_back(takes_rest ? each_run - taken % each_run : 1);
  }
  return shares;
}

size_t sum(const std::vector<size_t>& counts) { return std::reduce(counts.begin(), counts.end()); }

// Writing its empty arrays finds a name or a dtype that the format refuses, before the model runs.
void rehearse(const ArrayFile& file) try {
  std::ostringstream nowhere;
  write_arrays(nowhere, file);
} catch (const Error& error) {
  throw Error(system::text_of(file.path) + ": " + error.what());
}

}  // namespace

std::vector<std::vector<Array>> Matcher::match_inputs(std::vector<ArrayFile> files,
                                                      const Paths& outputs) const {
  const Infos& inputs = signature_.inputs;
  const auto is_npy = [](const ArrayFile& file) {
    return file.arrays.size() == 1 && file.arrays[0].name.empty();
  };
  if (const size_t count = count_runs(signature_, files.size(), inputs.size());
      std::ranges::all_of(files, is_npy) && files.size() != count * inputs.size()) {
    throw Error(model_ + ": " + miscount("input", inputs, files.size(), count));
  }
  const bool may_repeat = !signature_.state.empty() && !inputs.empty();
  std::vector<std::vector<Array>> runs;
  auto file = files.begin();
  do {
    Run run(inputs);
    const auto belongs = [&](size_t arrays) {
      return !may_repeat || run.size() == 0 || run.size() + arrays <= inputs.size();
    };
    while (file != files.end() && belongs(file->arrays.size())) run.add(std::move(*file++));
    const std::string when = may_repeat ? "in run " + std::to_string(runs.size() + 1) + ", " : "";
    runs.push_back(run.finish(model_ + ": " + when));
  } while (file != files.end());
  if (const size_t each = signature_.outputs.size(); inputs.empty()) {
    runs.resize(count_runs(signature_, sum(count_shares(outputs, each)), each));
  }
  return runs;
}

std::vector<ArrayFile> Matcher::match_outputs(const Paths& paths, size_t runs) const {
  const Infos& outputs = signature_.outputs;
  const size_t wanted = runs * outputs.size();
  const std::vector<size_t> shares =
      paths.size() == wanted ? std::vector<size_t>(wanted, 1) : count_shares(paths, outputs.size());
  if (const size_t given = sum(shares); given != wanted) {
    throw Error(model_ + ": " + miscount("output", outputs, given, runs) +
                (given == paths.size()
                     ? ""
                     : ", since a .npz or .safetensors file takes the rest of a run's"));
  }
  std::vector<ArrayFile> files;
  for (size_t next = 0; const size_t share : shares) {
    ArrayFile file{paths[files.size()], {}};
    while (file.arrays.size() < share) {
      const TensorInfo& output = outputs[next++ % outputs.size()];
      file.arrays.push_back({output.name, {output.dtype, {0}, {}}});
    }
    rehearse(file);
    files.push_back(std::move(file));
  }
  return files;
}

}  // namespace pumice::cli
