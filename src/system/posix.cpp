// Linux, Android and macOS.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "system/environment.h"
#include "system/files.h"
#include "system/paths.h"
#include "system/process.h"
#include "system/vulkan_loader.h"

namespace pumice::system {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> vulkan_loaders() {
#ifdef __APPLE__
  // What is bundled comes first, as the system may have a loader that has no driver. MoltenVK also
  // serves as its own loader. macOS searches neither Homebrew's folder nor the Vulkan SDK's.
  std::vector<std::string> folders{"", "/opt/homebrew/lib/", "/usr/local/lib/"};
  if (const auto sdk = variable("VULKAN_SDK")) folders.insert(folders.begin(), *sdk + "/lib/");
  std::vector<std::string> loaders{"@loader_path/libvulkan.1.dylib",
                                   "@loader_path/libMoltenVK.dylib"};
  for (const char* name : {"libvulkan.1.dylib", "libMoltenVK.dylib"}) {
    for (const std::string& folder : folders) loaders.push_back(folder + name);
  }
  return loaders;
#else
  // Android's has no version in its name.
  return {"libvulkan.so.1", "libvulkan.so"};
#endif
}

void skip_exit_code() {
#ifdef __GLIBC__
  // The exit code of drivers and layers needs threads and mappings that a child lacks: NVIDIA's
  // aborts. Being added last, this runs first.
  on_exit(
      [](int status, void* /*unused*/) {
        std::fflush(nullptr);
        _exit(status);
      },
      nullptr);
#endif
}

}  // namespace

fs::path path_of(std::string_view text) { return text; }

std::string text_of(const fs::path& path) { return path.native(); }

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

fs::path with_home(const fs::path& typed) {
  const std::optional<std::string> home = variable("HOME");
  if (typed.empty() || *typed.begin() != "~" || !home) return typed;
  return *home + typed.native().substr(1);
}

fs::path standard_input() { return "/dev/stdin"; }

fs::path standard_output() { return "/dev/fd/1"; }

bool is_device_name(const fs::path& /*path*/) { return false; }

bool is_pipe(const fs::path& path) {
  std::error_code ignored;
  return fs::is_fifo(path, ignored);
}

std::FILE* open_to_read(const fs::path& path) { return std::fopen(path.c_str(), "rb"); }

std::FILE* open_temporary() { return std::tmpfile(); }

size_t read_at(std::FILE* file, uint64_t offset, std::span<char> into) {
  // macOS refuses to read more than an int can count.
  const size_t wanted = std::min(into.size(), size_t{1} << 30);
  for (;;) {
    const ssize_t count = pread(fileno(file), into.data(), wanted, static_cast<off_t>(offset));
    if (count >= 0) return count;
    if (errno != EINTR) return 0;
  }
}

std::vector<std::string> arguments(int count, char** words) { return {words, words + count}; }

void prepare_standard_streams() {
  // A standard stream that is closed would give its number, and its output, to a driver's file.
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void on_fork(void (*enter)()) {
  pthread_atfork(nullptr, nullptr, enter);
  pthread_atfork(nullptr, nullptr, skip_exit_code);
}

void at_exit(void (*finish)()) { std::atexit(finish); }

void* find_in_vulkan_loader(const char* function) {
  for (const std::string& name : vulkan_loaders()) {
    if (void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL))
      return dlsym(library, function);
  }
  return nullptr;
}

const char* how_to_get_vulkan() {
#if defined(__APPLE__)
  return "Install MoltenVK: `brew install molten-vk`, or the Vulkan SDK.";
#elif defined(__ANDROID__)
  return "On Android, the Vulkan driver comes with the system's updates.";
#else
  return "Install your GPU's Vulkan driver and the loader: on Debian or Ubuntu, `apt install "
         "libvulkan1 mesa-vulkan-drivers` (AMD and Intel), or NVIDIA's own driver.";
#endif
}

}  // namespace pumice::system
