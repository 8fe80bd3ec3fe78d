// Reads a graph from the JSON of torch.export's schema.
#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "graph/ir/graph.h"

namespace pumice::graph {

using Json = nlohmann::json;

// Checks the limits of size and nesting first.
Json parse_json(std::string_view text);

// From the schema's number for a dtype. Throws Unsupported for one that the engine lacks.
DType read_dtype(const Json& number);

// These throw nlohmann's exceptions where the JSON is not as the schema says.
class GraphReader {
 public:
  // A file may use only the operators of its own set. torch.compile may use any.
  GraphReader(const Json& graph, std::optional<int> operator_set, std::vector<std::string> symbols);

  void add_input(const std::string& name);
  void add_nodes();
  void add_output(const std::string& name, const std::optional<Dims>& order);

  // A value's place in Graph::values.
  int find(const std::string& name) const;

  Graph& graph() { return graph_; }

 private:
  int define(const std::string& name);
  void define_results(Node& node, const Json& outputs);
  void define_number(Node& node, const Json& output);
  const Operator& find_operator(const std::string& target) const;
  Argument read_argument(const Json& argument);
  Argument read_item(std::string_view kind, const Json& content);

  const Json& json_;
  std::optional<int> operator_set_;
  Graph graph_;
  std::map<std::string, int> values_;
};

}  // namespace pumice::graph
