// What pumice-run prints about a model.
#pragma once

#include <cstdio>

#include "pumice/pumice.h"

namespace pumice::cli {

// The inputs of each run in turn. Only a model that has state takes more than one run.
using Runs = std::vector<std::vector<Tensor>>;

void print_signature(std::FILE* to, const Signature& signature);

// These report on the last run, from the state that the others leave.
void print_time(std::FILE* to, const Device& device, const Model& model, const Runs& runs);
void print_log(std::FILE* to, const Device& device, const Model& model, const Runs& runs);

}  // namespace pumice::cli
