// What the standard library cannot do with files, or does otherwise on Windows.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <span>

namespace pumice::system {

std::filesystem::path standard_input();
std::filesystem::path standard_output();

// Whether it is outside the file system, as NUL, \\.\pipe\NAME and the two above are on Windows.
bool is_device_name(const std::filesystem::path& path);

// Whether it can be read only once, from start to end.
bool is_pipe(const std::filesystem::path& path);

// These are binary, and return null with errno set. A temporary file is removed when it is closed.
std::FILE* open_to_read(const std::filesystem::path& path);
std::FILE* open_temporary();

// The number of bytes read, which is 0 at the end or on an error. Threads may share the file.
size_t read_at(std::FILE* file, uint64_t offset, std::span<char> into);

}  // namespace pumice::system
