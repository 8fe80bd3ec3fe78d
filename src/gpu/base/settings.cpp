#include "gpu/base/settings.h"

#include <charconv>
#include <cstdlib>
#include <string_view>

#include "gpu/base/arithmetic.h"
#include "gpu/base/error.h"

namespace pumice::gpu {
namespace {

constexpr int32_t kUsualCacheMiB = 1024;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool flag(const char* name) {
  const std::string_view value = variable(name);
  if (!value.empty() && value != "0" && value != "1") {
    fail(name, " must be 0 or 1, not '", value, "'");
  }
  return value == "1";
}

int32_t whole_number(const char* name, int32_t usual) {
  const std::string_view text = variable(name);
  if (text.empty()) return usual;
  int32_t value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || stop != text.data() + text.size() || value < 0) {
    fail(name, " must be a whole number, not '", text, "'");
  }
  return value;
}

std::filesystem::path cache_folder() {
  if (const char* chosen = std::getenv("PUMICE_CACHE_DIR")) return chosen;
  for (const char* name : {"XDG_CACHE_HOME", "LOCALAPPDATA"}) {
    if (!variable(name).empty()) return std::filesystem::path(variable(name)) / "pumice";
  }
  if (variable("HOME").empty()) return {};
  return std::filesystem::path(variable("HOME")) / ".cache" / "pumice";
}

}  // namespace

Settings Settings::from_environment() {
  return {.check = flag("PUMICE_CHECK"),
          .validate = flag("PUMICE_VALIDATE"),
          .print_plans = flag("PUMICE_PRINT_PLANS"),
          .tune = flag("PUMICE_TUNE"),
          .limits = std::string(variable("PUMICE_LIMITS")),
          .cache_dir = cache_folder(),
          .cache_bytes = whole_number("PUMICE_CACHE_MIB", kUsualCacheMiB) * kMiB};
}

const Settings& settings() {
  static const Settings& loaded = *new Settings(Settings::from_environment());
  return loaded;
}

}  // namespace pumice::gpu
