// The graphs that torch.compile has handed over. The operator pumice::run_graph runs one by number.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace pumice::aten {

// `weights` are the numbers of the inputs that are parameters or buffers.
int64_t add_program(std::string_view traced_graph, std::vector<size_t> weights);
void remove_program(int64_t number);

// Calls `work` with Python's global interpreter lock held.
using InterpreterLock = void (*)(const std::function<void()>& work);
void set_interpreter_lock(InterpreterLock lock);

}  // namespace pumice::aten
