// Runs on the CPU what the device has no kernel for, and never silently.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <string_view>

namespace pumice::aten {

// Counts the call, then warns or throws as PUMICE_FALLBACK says.
void note_fallback(const std::string& operator_name, std::string_view reason);

// Copies the arguments on `stack` to the CPU, runs `op` there, and copies the results back.
void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack);

}  // namespace pumice::aten
