// What pumice-run prints about a model.
#pragma once

#include <cstdio>

#include "pumice/pumice.h"

namespace pumice::cli {

void print_signature(std::FILE* to, const Signature& signature);
void print_time(std::FILE* to, const Device& device, const Model& model,
                const std::vector<Tensor>& inputs);
void print_log(std::FILE* to, const Device& device, const Model& model,
               const std::vector<Tensor>& inputs);

}  // namespace pumice::cli
