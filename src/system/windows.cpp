// Windows, with MinGW or MSVC.
#include <windows.h>
// Those below need what windows.h declares.
#include <fcntl.h>
#include <io.h>
#include <shellapi.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <random>

#include "system/environment.h"
#include "system/files.h"
#include "system/paths.h"
#include "system/process.h"
#include "system/vulkan_loader.h"

namespace pumice::system {
namespace {

namespace fs = std::filesystem;

constexpr std::wstring_view kDevices = LR"(\\.\)";

// What is not Unicode becomes U+FFFD, so that an error can still name it.
std::wstring widened(std::string_view text) {
  const int size = static_cast<int>(text.size());
  std::wstring wide(size, 0);
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string narrowed(std::wstring_view wide) {
  const int size = static_cast<int>(wide.size());
  std::string text(3 * wide.size(), 0);
  text.resize(
      WideCharToMultiByte(CP_UTF8, 0, wide.data(), size, text.data(), 3 * size, nullptr, nullptr));
  return text;
}

template <class Function>
Function* find(HMODULE library, const char* name) {
  if (library == nullptr) return nullptr;
  return reinterpret_cast<Function*>(reinterpret_cast<void*>(GetProcAddress(library, name)));
}

// Windows will call back into this library, even if the program frees it first.
void stay_loaded() {
  HMODULE own = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     kDevices.data(), &own);
}

struct ThreadExit {
  void (*finish)(void*);
  void* object;
  std::unique_ptr<ThreadExit> earlier;
};

void WINAPI end_thread(void* latest) {
  const auto is_exiting =
      find<BOOLEAN NTAPI()>(GetModuleHandleW(L"ntdll.dll"), "RtlDllShutdownInProgress");
  if (is_exiting == nullptr || is_exiting()) return;
  const std::unique_ptr<ThreadExit> all(static_cast<ThreadExit*>(latest));
  for (const ThreadExit* one = all.get(); one != nullptr; one = one->earlier.get()) {
    one->finish(one->object);
  }
}

}  // namespace

fs::path path_of(std::string_view text) { return widened(text); }

std::string text_of(const fs::path& path) { return narrowed(path.native()); }

std::optional<std::string> variable(const char* name) {
  constexpr DWORD kLongestValue = 32767;
  std::wstring value(kLongestValue, 0);
  const std::wstring wide_name = widened(name);
  SetLastError(ERROR_SUCCESS);
  value.resize(GetEnvironmentVariableW(wide_name.c_str(), value.data(), kLongestValue));
  if (GetLastError() == ERROR_ENVVAR_NOT_FOUND) return std::nullopt;
  return narrowed(value);
}

fs::path with_home(const fs::path& typed) {
  const std::optional<std::string> home = variable("USERPROFILE");
  if (typed.empty() || *typed.begin() != "~" || !home) return typed;
  return widened(*home) + typed.native().substr(1);
}

// Windows has no names for these, so they get some that no file can have.
fs::path standard_input() { return std::wstring(kDevices) + L"stdin"; }

fs::path standard_output() { return std::wstring(kDevices) + L"stdout"; }

bool is_device_name(const fs::path& path) {
  // This turns NUL into \\.\NUL. A path through a drive, such as \\.\C:\x, is a file's.
  wchar_t buffer[MAX_PATH];
  const DWORD size = GetFullPathNameW(path.c_str(), MAX_PATH, buffer, nullptr);
  const std::wstring_view full(buffer, size < MAX_PATH ? size : 0);
  return full.starts_with(kDevices) && full.find(L':') == std::wstring_view::npos;
}

bool is_pipe(const fs::path& path) { return is_device_name(path); }

std::FILE* open_to_read(const fs::path& path) {
  if (path != standard_input()) return _wfopen(path.c_str(), L"rb");
  const int copy = _dup(0);
  return copy < 0 ? nullptr : _fdopen(copy, "rb");
}

// tmpfile() would write to the drive's root, which few users may.
std::FILE* open_temporary() {
  std::error_code ignored;
  const fs::path path =
      fs::temp_directory_path(ignored) / ("pumice-" + std::to_string(std::random_device()()));
  const int file =
      _wopen(path.c_str(), _O_CREAT | _O_EXCL | _O_RDWR | _O_BINARY | _O_TEMPORARY, 0600);
  return file < 0 ? nullptr : _fdopen(file, "w+b");
}

size_t read_at(std::FILE* file, uint64_t offset, std::span<char> into) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  const auto handle = reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(file)));
  const auto wanted = static_cast<DWORD>(std::min(into.size(), size_t{1} << 30));
  DWORD count = 0;
  return ReadFile(handle, into.data(), wanted, &count, &place) ? count : 0;
}

// Those of main() have lost what the user's code page lacks.
std::vector<std::string> arguments(int count, char** /*words*/) {
  wchar_t** wide = CommandLineToArgvW(GetCommandLineW(), &count);
  if (wide == nullptr) throw std::bad_alloc();
  std::vector<std::string> all(count);
  std::transform(wide, wide + count, all.begin(), narrowed);
  LocalFree(wide);
  return all;
}

void prepare_standard_streams() {
  for (std::FILE* stream : {stdin, stdout}) {
    if (_fileno(stream) >= 0) _setmode(_fileno(stream), _O_BINARY);
  }
  // The console outlives the program.
  static const UINT earlier = GetConsoleOutputCP();
  SetConsoleOutputCP(CP_UTF8);
  at_exit([] {
    std::fflush(nullptr);
    SetConsoleOutputCP(earlier);
  });
}

void on_fork(void (* /*enter*/)()) {}

// A DLL's atexit() keeps a list of its own, which runs too late. This is the program's list.
void at_exit(void (*finish)()) {
  stay_loaded();
#ifdef _UCRT
  _crt_atexit(finish);
#else
  find<int(void (*)())>(GetModuleHandleW(L"msvcrt.dll"), "atexit")(finish);
#endif
}

void at_thread_exit(void (*finish)(void*), void* object) {
  static const DWORD slot = [] {
    stay_loaded();
    return FlsAlloc(end_thread);
  }();
  std::unique_ptr<ThreadExit> earlier(static_cast<ThreadExit*>(FlsGetValue(slot)));
  FlsSetValue(slot, new ThreadExit{finish, object, std::move(earlier)});
}

void* find_in_vulkan_loader(const char* function) {
  return find<void>(LoadLibraryW(L"vulkan-1.dll"), function);
}

const char* how_to_get_vulkan() {
  return "Install your GPU's driver from AMD, Intel or NVIDIA, which includes Vulkan.";
}

}  // namespace pumice::system
