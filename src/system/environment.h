// Environment variables, in UTF-8.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace pumice::system {

std::optional<std::string> variable(const char* name);

// A shell leaves a `~` alone in quotes, and after the `=` of an option.
std::filesystem::path with_home(const std::filesystem::path& typed);

}  // namespace pumice::system
