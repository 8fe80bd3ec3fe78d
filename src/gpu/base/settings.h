// The environment variables that configure the runtime. docs/settings.md describes them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace pumice::gpu {

struct Settings {
  bool check = false;               // PUMICE_CHECK
  bool validate = false;            // PUMICE_VALIDATE
  bool print_plans = false;         // PUMICE_PRINT_PLANS
  bool tune = false;                // PUMICE_TUNE
  std::string limits;               // PUMICE_LIMITS
  std::filesystem::path cache_dir;  // PUMICE_CACHE_DIR; empty for no disk cache
  int64_t cache_bytes = 0;          // PUMICE_CACHE_MIB

  static Settings from_environment();
};

// Read once, at first use.
const Settings& settings();

}  // namespace pumice::gpu
