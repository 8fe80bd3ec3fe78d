// Matches the files of a command line to a model's inputs and outputs. A model that has state runs
// once for each set of them.
#pragma once

#include "cli/formats.h"

namespace pumice::cli {

class Matcher {
 public:
  // `model` is its name, for errors.
  Matcher(std::string model, Signature signature)
      : model_(std::move(model)), signature_(std::move(signature)) {}

  // The inputs of each run, in the model's order and dtypes. A named array goes to the input of its
  // name. The others, and NumPy's arr_0, arr_1 and so on, fill the rest in order.
  // Where a model has no inputs, `outputs` tell how often it runs.
  std::vector<std::vector<Array>> match_inputs(
      std::vector<ArrayFile> files, const std::vector<std::filesystem::path>& outputs) const;

  // Gives each file an empty array for each output that it is to hold. That is one, if there is a
  // file for each. Otherwise a file that has names takes the rest of its run's.
  std::vector<ArrayFile> match_outputs(const std::vector<std::filesystem::path>& paths,
                                       size_t runs) const;

 private:
  std::string model_;
  Signature signature_;
};

}  // namespace pumice::cli
