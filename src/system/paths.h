// Paths as text, which is UTF-8 everywhere. path::string() is not, on Windows.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace pumice::system {

std::filesystem::path path_of(std::string_view text);
std::string text_of(const std::filesystem::path& path);

}  // namespace pumice::system
