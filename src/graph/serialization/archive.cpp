#include "graph/serialization/archive.h"

#include <set>

#include "graph/ir/limits.h"
#include "graph/ir/operator.h"
#include "graph/rewrites/stages.h"
#include "graph/serialization/dtype_numbers.h"
#include "graph/serialization/schema.h"
#include "graph/serialization/state_writes.h"
#include "ops/core/layout.h"

namespace pumice::graph {
namespace {

constexpr std::string_view kProgram = "models/model.json";
constexpr std::string_view kManifest = "extra/pumice.json";
constexpr int kSchemaMajor = 8;
constexpr int kFirstSetWithState = 2;
constexpr int kFirstSetWithFloat8AndComplex = 2;

// Where each kind of stored input is listed, and under which name.
struct Store {
  const char* kind;
  const char* name;
};
constexpr auto kStores = std::to_array<Store>({{"parameter", "parameter_name"},
                                               {"buffer", "buffer_name"},
                                               {"tensor_constant", "tensor_constant_name"}});

// A buffer that the model changes, and the name of the value that replaces it.
struct Mutation {
  std::string buffer;
  std::string new_value;
};

std::vector<Mutation> read_mutations(const Json& output_specs) {
  std::vector<Mutation> mutations;
  std::set<std::string> seen;
  for (const Json& spec : output_specs) {
    if (spec.contains("user_output")) continue;
    if (!spec.contains("buffer_mutation")) fail("it changes its own inputs or parameters");
    const Json& mutation = spec.at("buffer_mutation");
    const std::string buffer = mutation.at("buffer_name");
    if (!seen.insert(buffer).second) fail("the state ", buffer, " has two new values");
    mutations.push_back({buffer, mutation.at("arg").at("name")});
  }
  return mutations;
}

// A dynamic size is checked when a plan is made.
bool may_replace(const Value& value, const Value& state) {
  const auto fits = [](const Expression& size, const Expression& fixed) {
    return !size.symbols().empty() || size.evaluate_whole({}) == fixed.evaluate_whole({});
  };
  return value.dtype == state.dtype && std::ranges::equal(value.sizes, state.sizes, fits);
}

// NumPy and ExecuTorch's runtime have no float8, so it stays within a model.
void check_dtypes(const Graph& graph, size_t given, int64_t operator_set) {
  const auto holds_float8 = [](const Value& value) { return is_float8(value.dtype); };
  for (const Value& value : graph.values) {
    if (operator_set < kFirstSetWithFloat8AndComplex &&
        (holds_float8(value) || is_complex(value.dtype))) {
      fail("it has ", holds_float8(value) ? "float8" : "complex", " tensors, which operator set ",
           operator_set, " lacks");
    }
  }
  std::vector<int> seen(graph.inputs.begin(), graph.inputs.begin() + given);
  for (const Output& output : graph.outputs) seen.push_back(output.value);
  for (const int value : seen) {
    if (holds_float8(graph.values[value])) {
      fail(graph.values[value].name, " is in float8, which an input or an output may not be");
    }
  }
}

void check_weights(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (!node.op->check_weight) continue;
    naming_errors([&] { return node.op->name; }, [&] { node.op->check_weight(graph, node); });
  }
}

// The JSON library would cast a real number, however large.
int64_t read_integer(const Json& number) {
  if (!number.is_number_integer()) fail("its JSON is malformed: an integer is something else");
  return number.get<int64_t>();
}

// Every entry is in one folder, which is named after the file as it was first saved.
std::string find_folder(const Zip& zip) {
  for (const auto& [name, entry] : zip.entries()) {
    const std::string folder = name.substr(0, name.find('/') + 1);
    if (name.substr(folder.size()) == kProgram) return folder;
  }
  fail("it is not a .pt2 archive of an exported model, as pumice.export writes");
}

}  // namespace

class Archive::Reader {
 public:
  explicit Reader(Archive& archive) : archive_(archive), folder_(find_folder(archive.zip_)) {}

  void read() {
    if (!has(kManifest)) {
      fail("it has not been lowered for Pumice; `pumice convert` does that");
    }
    const Json manifest = json(kManifest);
    const auto operator_set = read_integer(manifest.at("operator_set"));
    if (operator_set > kOperatorSet) {
      fail("it has a newer format: operator set ", operator_set, ", where this Pumice reads up to ",
           kOperatorSet, ". Upgrade Pumice, or run its `pumice convert` on the original");
    }
    const Json program = json(kProgram);
    if (const Json& major = program.at("schema_version").at("major"); major != kSchemaMajor) {
      fail("it has version ", major.dump(), " of PyTorch's schema, where this Pumice reads ",
           kSchemaMajor);
    }
    if (has("byteorder") && archive_.zip_.read(folder_ + "byteorder") != "little") {
      fail("its weights are big-endian");
    }

    const Json& module = program.at("graph_module");
    GraphReader reader(module.at("graph"), static_cast<int>(std::max<int64_t>(operator_set, 0)),
                       {});
    const Json& input_specs = module.at("signature").at("input_specs");
    const Json& output_specs = module.at("signature").at("output_specs");
    const std::vector<Mutation> mutations = read_mutations(output_specs);
    if (!mutations.empty() && operator_set < kFirstSetWithState) {
      fail("it has state, which operator set ", operator_set, " lacks");
    }
    std::vector<std::string> state_names;
    state_names.reserve(mutations.size());
    for (const Mutation& mutation : mutations) state_names.push_back(mutation.buffer);

    weights_ = json("data/weights/model_weights_config.json").at("config");
    constants_ = json("data/constants/model_constants_config.json").at("config");
    read_user_inputs(reader, input_specs);
    const size_t given = reader.graph().inputs.size();
    read_state(reader, input_specs, state_names);
    read_weights(reader, input_specs, {state_names.begin(), state_names.end()});
    reader.add_nodes();
    check_weights(reader.graph());
    read_outputs(reader, output_specs);
    check_dtypes(reader.graph(), given, operator_set);
    write_back(reader, given, mutations);
    archive_.graph_ = std::move(reader.graph());
    std::vector<Expression> conditions;
    for (const Json& text : manifest.at("conditions")) {
      conditions.push_back(Expression::parse(text.get<std::string>(), archive_.graph_.symbols));
    }
    archive_.signature_ =
        GraphSignature(archive_.graph_, given, state_names, manifest.at("outputs"),
                       read_ranges(program.at("range_constraints")), std::move(conditions));
    check_symbols(archive_.graph_);
  }

 private:
  bool has(std::string_view name) const {
    return archive_.zip_.entries().contains(concat(folder_, name));
  }

  Json json(std::string_view name) const {
    const std::string entry = concat(folder_, name);
    if (archive_.zip_.entry(entry).size > kMaxJsonBytes) {
      fail(name, " is longer than ", kMaxJsonBytes, " bytes");
    }
    return parse_json(archive_.zip_.read(entry));
  }

  static void read_user_inputs(GraphReader& reader, const Json& specs) {
    for (const Json& spec : specs) {
      if (!spec.contains("user_input")) continue;
      const Json& argument = spec.at("user_input").at("arg");
      if (!argument.contains("as_tensor")) fail("it has an input that is not a tensor");
      reader.add_input(argument.at("as_tensor").at("name"));
    }
  }

  void read_state(GraphReader& reader, const Json& specs, std::span<const std::string> names) {
    std::map<std::string, std::string> inputs;  // by the buffer's name
    for (const Json& spec : specs) {
      if (!spec.contains("buffer")) continue;
      const std::string name = spec.at("buffer").at("buffer_name");
      if (!inputs.emplace(name, spec.at("buffer").at("arg").at("name")).second) {
        fail("it has two buffers named ", name);
      }
    }
    std::set<std::string> entries;
    for (const std::string& name : names) {
      if (!inputs.contains(name)) fail("it changes ", name, ", which is none of its buffers");
      reader.add_input(inputs[name]);
      const Value& value = reader.graph().values.back();
      const Weight stored = locate(value, name);
      const ops::View view{{}, value.dtype, value.evaluate_sizes({}), stored.strides};
      const auto bytes = static_cast<int64_t>(archive_.zip_.entry(stored.entry).size);
      if (stored.offset != 0 || !view.is_contiguous() ||
          (bytes != 0 && bytes != view.count() * bytes_of(value.dtype))) {
        fail("the state ", name, " does not fill its data in row-major order");
      }
      if (bytes != 0 && !entries.insert(stored.entry).second) {
        fail("the state ", name, " shares its data with another");
      }
      archive_.state_entries_.push_back(stored.entry);
    }
  }

  void read_weights(GraphReader& reader, const Json& specs, const std::set<std::string>& state) {
    for (const Json& spec : specs) {
      if (spec.contains("user_input") || spec.contains("constant_input")) continue;
      const auto store =
          std::ranges::find_if(kStores, [&](auto& it) { return spec.contains(it.kind); });
      if (store == kStores.end())
        fail("it holds an object that is not a tensor, which would be pickled");
      const std::string name = spec.at(store->kind).at(store->name);
      if (spec.contains("buffer") && state.contains(name)) continue;
      reader.add_input(spec.at(store->kind).at("arg").at("name"));
      add_weight(reader.graph().values.back(), name);
    }
  }

  static Dims fixed_sizes(const Json& list) {
    Dims values;
    for (const Json& size : list) {
      const auto value = read_integer(size.at("as_int"));
      if (value < 0 || value > kMaxElements) fail("a weight has a size or a stride of ", value);
      values.push_back(value);
    }
    return values;
  }

  // Where the file says that a tensor is, once that is known to have the value's dtype and sizes.
  Weight locate(const Value& value, const std::string& name) const {
    const bool is_weight = weights_.contains(name);
    const std::string_view folder = is_weight ? "data/weights/" : "data/constants/";
    const Json& stored = (is_weight ? weights_ : constants_).at(name);
    if (stored.at("use_pickle").get<bool>()) {
      fail("the weight ", value.name, " is pickled, and Pumice unpickles nothing");
    }
    const Json& layout = stored.at("tensor_meta");
    const Dims sizes = fixed_sizes(layout.at("sizes"));
    check_sizes(sizes);
    Weight weight{concat(folder_, folder, stored.at("path_name").get<std::string>()),
                  fixed_sizes(Json::array({layout.at("storage_offset")}))[0],
                  fixed_sizes(layout.at("strides"))};
    const auto is_fixed = [](const Expression& size) { return size.symbols().empty(); };
    if (read_dtype(layout.at("dtype")) != value.dtype ||
        !std::ranges::all_of(value.sizes, is_fixed) || sizes != value.evaluate_sizes({}) ||
        weight.strides.size() != sizes.size()) {
      fail("the weight ", value.name, " is not what the graph expects");
    }
    return weight;
  }

  void add_weight(const Value& value, const std::string& name) {
    const Weight weight = locate(value, name);
    const Dims sizes = value.evaluate_sizes({});
    // A double holds any sum here without overflow, and exactly where that matters.
    auto last = static_cast<double>(weight.offset);
    for (int dim = 0; dim < sizes.size(); ++dim) {
      last += static_cast<double>(sizes[dim] - 1) * static_cast<double>(weight.strides[dim]);
    }
    const uint64_t elements = archive_.zip_.entry(weight.entry).size / bytes_of(value.dtype);
    if (sizes.product() > 0 && last >= static_cast<double>(elements)) {
      fail("the weight ", value.name, " reaches past the end of its data");
    }
    archive_.weights_.push_back(weight);
  }

  static void read_outputs(GraphReader& reader, const Json& specs) {
    for (const Json& spec : specs) {
      if (!spec.contains("user_output")) continue;
      const Json& argument = spec.at("user_output").at("arg");
      if (!argument.contains("as_tensor")) continue;
      reader.add_output(argument.at("as_tensor").at("name"), std::nullopt);
      Output& output = reader.graph().outputs.back();
      output.order =
          ops::row_major(static_cast<int>(reader.graph().values[output.value].sizes.size()));
    }
  }

  // The state follows the `given` inputs, in the order of `mutations`.
  static void write_back(GraphReader& reader, size_t given, std::span<const Mutation> mutations) {
    Graph& graph = reader.graph();
    std::vector<StateWrite> writes;
    for (const Mutation& mutation : mutations) {
      const StateWrite write{graph.inputs[given + writes.size()], reader.find(mutation.new_value)};
      if (!may_replace(graph.values[write.new_value], graph.values[write.state])) {
        fail("the state ", mutation.buffer, " has a new value of another dtype or other sizes");
      }
      writes.push_back(write);
    }
    append_state_writes(graph, std::move(writes));
  }

  std::vector<GraphSignature::Range> read_ranges(const Json& constraints) const {
    std::vector<GraphSignature::Range> ranges;
    for (const std::string& symbol : archive_.graph_.symbols) {
      GraphSignature::Range& range = ranges.emplace_back();
      if (!constraints.contains(symbol)) continue;
      const Json& given = constraints.at(symbol);
      if (!given.at("min_val").is_null()) range.min = read_integer(given.at("min_val"));
      if (!given.at("max_val").is_null()) range.max = read_integer(given.at("max_val"));
      // This is what Dim.AUTO leaves, and PyTorch lets such a size be 1 all the same.
      if (range.min == 2 && !range.max) range.min = 1;
    }
    return ranges;
  }

  Archive& archive_;
  std::string folder_;
  Json weights_;  // the two lists of stored tensors
  Json constants_;
};

Archive::Archive(Source source) : zip_(std::move(source)) {
  try {
    Reader(*this).read();
  } catch (const Json::exception& error) {
    fail("its JSON is malformed: ", error.what());
  }
}

}  // namespace pumice::graph
