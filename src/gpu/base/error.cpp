#include "gpu/base/error.h"

#include <atomic>
#include <iostream>

namespace pumice {
namespace {

void print_warning(const std::string& message) { std::cerr << "pumice: " << message << '\n'; }

std::atomic<WarningHandler> warning_handler{print_warning};

}  // namespace

void set_warning_handler(WarningHandler handler) { warning_handler = handler; }

void warn(const std::string& message) { warning_handler.load()(message); }

}  // namespace pumice
