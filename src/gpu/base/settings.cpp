#include "gpu/base/settings.h"

#include "gpu/base/arithmetic.h"
#include "gpu/base/error.h"
#include "system/environment.h"
#include "system/paths.h"
#include "text/typed.h"

namespace pumice::gpu {
namespace {

constexpr int32_t kUsualCacheMiB = 1024;

std::string variable(const char* name) {
  return std::string(text::trimmed(system::variable(name).value_or("")));
}

bool flag(const char* name) {
  const std::string value = variable(name);
  const std::optional<bool> is_on = value.empty() ? false : text::parse_switch(value);
  if (!is_on) fail(name, " must be 0 or 1, not '", value, "'");
  return *is_on;
}

int32_t whole_number(const char* name, int32_t usual) {
  const std::string digits = variable(name);
  if (digits.empty()) return usual;
  const std::optional<int32_t> value = text::parse_whole_number<int32_t>(digits);
  if (!value) fail(name, " must be a whole number, not '", digits, "'");
  return *value;
}

std::filesystem::path cache_folder() {
  if (system::variable("PUMICE_CACHE_DIR")) return system::path_of(variable("PUMICE_CACHE_DIR"));
  for (const char* name : {"XDG_CACHE_HOME", "LOCALAPPDATA"}) {
    if (!variable(name).empty()) return system::path_of(variable(name)) / "pumice";
  }
  if (variable("HOME").empty()) return {};
  return system::path_of(variable("HOME")) / ".cache" / "pumice";
}

// The program may change its working folder later.
std::filesystem::path anchored(const std::filesystem::path& typed) {
  std::error_code ignored;
  return typed.empty() ? typed : std::filesystem::absolute(system::with_home(typed), ignored);
}

}  // namespace

Settings Settings::from_environment() {
  return {.check = flag("PUMICE_CHECK"),
          .validate = flag("PUMICE_VALIDATE"),
          .print_plans = flag("PUMICE_PRINT_PLANS"),
          .tune = flag("PUMICE_TUNE"),
          .limits = text::keyword(variable("PUMICE_LIMITS")),
          .cache_dir = anchored(cache_folder()),
          .cache_bytes = whole_number("PUMICE_CACHE_MIB", kUsualCacheMiB) * kMiB};
}

const Settings& settings() {
  static const Settings& loaded = *new Settings(Settings::from_environment());
  return loaded;
}

}  // namespace pumice::gpu
