// The graphs that torch.compile has handed over. The operator pumice::run_graph runs one by number.
#pragma once

#include <cstdint>
#include <string_view>

namespace pumice::aten {

int64_t add_program(std::string_view traced_graph);
void remove_program(int64_t number);

}  // namespace pumice::aten
