// The graphs that torch.compile has handed over. The operator pumice::run_graph runs one by number.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace pumice::aten {

// `weights` are the numbers of the inputs that are parameters or buffers.
int64_t add_program(std::string_view traced_graph, std::vector<size_t> weights);
void remove_program(int64_t number);

}  // namespace pumice::aten
