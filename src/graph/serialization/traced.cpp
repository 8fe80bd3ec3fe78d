#include "graph/serialization/traced.h"

#include "graph/serialization/schema.h"

namespace pumice::graph {

Graph read_traced_graph(std::string_view json) {
  const Json traced = parse_json(json);
  GraphReader reader(traced, std::nullopt, traced.at("symbols"));
  for (const Json& input : traced.at("inputs")) reader.add_input(input);
  reader.add_nodes();
  for (const Json& output : traced.at("outputs")) {
    std::optional<Dims> order;
    if (!output.at("order").is_null()) order = Dims(output.at("order").get<std::vector<int64_t>>());
    reader.add_output(output.at("name"), order);
  }
  return std::move(reader.graph());
}

}  // namespace pumice::graph
