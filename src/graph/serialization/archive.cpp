#include "graph/serialization/archive.h"

#include "graph/ir/limits.h"
#include "graph/ir/operator.h"
#include "graph/serialization/schema.h"
#include "ops/core/layout.h"

namespace pumice::graph {
namespace {

constexpr std::string_view kProgram = "models/model.json";
constexpr std::string_view kManifest = "extra/pumice.json";
constexpr int kSchemaMajor = 8;

// Where each kind of stored input is listed, and under which name.
struct Store {
  const char* kind;
  const char* name;
};
constexpr auto kStores = std::to_array<Store>({{"parameter", "parameter_name"},
                                               {"buffer", "buffer_name"},
                                               {"tensor_constant", "tensor_constant_name"}});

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
    read_inputs(reader, module.at("signature").at("input_specs"));
    reader.add_nodes();
    read_outputs(reader, module.at("signature").at("output_specs"));
    archive_.graph_ = std::move(reader.graph());
    std::vector<Expression> conditions;
    for (const Json& text : manifest.at("conditions")) {
      conditions.push_back(Expression::parse(text.get<std::string>(), archive_.graph_.symbols));
    }
    archive_.signature_ =
        GraphSignature(archive_.graph_, archive_.graph_.inputs.size() - archive_.weights_.size(),
                       manifest.at("outputs"), read_ranges(program.at("range_constraints")),
                       std::move(conditions));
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

  void read_inputs(GraphReader& reader, const Json& specs) {
    for (const Json& spec : specs) {
      if (!spec.contains("user_input")) continue;
      const Json& argument = spec.at("user_input").at("arg");
      if (!argument.contains("as_tensor")) fail("it has an input that is not a tensor");
      reader.add_input(argument.at("as_tensor").at("name"));
    }
    const Json weights = json("data/weights/model_weights_config.json").at("config");
    const Json constants = json("data/constants/model_constants_config.json").at("config");
    for (const Json& spec : specs) {
      if (spec.contains("user_input") || spec.contains("constant_input")) continue;
      const auto store =
          std::ranges::find_if(kStores, [&](auto& it) { return spec.contains(it.kind); });
      if (store == kStores.end())
        fail("it holds an object that is not a tensor, which would be pickled");
      reader.add_input(spec.at(store->kind).at("arg").at("name"));
      const Value& value = reader.graph().values.back();
      const std::string name = spec.at(store->kind).at(store->name);
      if (weights.contains(name)) {
        add_weight(value, "data/weights/", weights.at(name));
      } else {
        add_weight(value, "data/constants/", constants.at(name));
      }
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

  void add_weight(const Value& value, std::string_view folder, const Json& stored) {
    if (stored.at("use_pickle").get<bool>()) {
      fail("the weight ", value.name, " is pickled, and Pumice unpickles nothing");
    }
    const Json& layout = stored.at("tensor_meta");
    const Dims sizes = fixed_sizes(layout.at("sizes"));
    check_sizes(sizes);
    const Weight weight{concat(folder_, folder, stored.at("path_name").get<std::string>()),
                        fixed_sizes(Json::array({layout.at("storage_offset")}))[0],
                        fixed_sizes(layout.at("strides"))};
    const auto is_fixed = [](const Expression& size) { return size.symbols().empty(); };
    if (read_dtype(layout.at("dtype")) != value.dtype ||
        !std::ranges::all_of(value.sizes, is_fixed) || sizes != value.evaluate_sizes({}) ||
        weight.strides.size() != sizes.size()) {
      fail("the weight ", value.name, " is not what the graph expects");
    }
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
      if (!spec.contains("user_output")) fail("it changes its own inputs or buffers");
      const Json& argument = spec.at("user_output").at("arg");
      if (!argument.contains("as_tensor")) continue;
      reader.add_output(argument.at("as_tensor").at("name"), std::nullopt);
      Output& output = reader.graph().outputs.back();
      output.order =
          ops::row_major(static_cast<int>(reader.graph().values[output.value].sizes.size()));
    }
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
};

Archive::Archive(Source source) : zip_(std::move(source)) {
  try {
    Reader(*this).read();
  } catch (const Json::exception& error) {
    fail("its JSON is malformed: ", error.what());
  }
}

}  // namespace pumice::graph
