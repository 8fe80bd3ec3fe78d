// A lowered .pt2 file. docs/export.md describes the format. Nothing in it is ever unpickled.
#pragma once

#include "graph/ir/signature.h"
#include "graph/serialization/zip.h"

namespace pumice::graph {

class Archive {
 public:
  // A tensor within an entry of the file. Tied weights share an entry.
  struct Weight {
    std::string entry;
    int64_t offset;  // in elements, as the strides are
    Dims strides;
  };

  // Reads and checks all but the weights' bytes.
  explicit Archive(Source source);

  // Its inputs are the caller's, then the state, and then one for each of weights(). It ends with a
  // copy_ into each tensor of the state that it reads.
  const Graph& graph() const { return graph_; }
  const GraphSignature& signature() const { return signature_; }
  const std::vector<Weight>& weights() const { return weights_; }

  // For each tensor of the state, the entry with its row-major initial value. An empty one is
  // zeros.
  const std::vector<std::string>& state_entries() const { return state_entries_; }

  const Zip& zip() const { return zip_; }

 private:
  class Reader;

  Zip zip_;
  Graph graph_;
  GraphSignature signature_;
  std::vector<Weight> weights_;
  std::vector<std::string> state_entries_;
};

}  // namespace pumice::graph
