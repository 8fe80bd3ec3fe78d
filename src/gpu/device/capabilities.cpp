#include "gpu/device/capabilities.h"

#include <algorithm>
#include <array>

#include "gpu/base/error.h"
#include "text/typed.h"

namespace pumice::gpu {
namespace {

using text::trimmed;

struct Feature {
  std::string_view name;
  bool Capabilities::* member;
};

struct Limit {
  std::string_view name;
  int64_t Capabilities::* member;
  int64_t least;
};

constexpr auto kFeatures = std::to_array<Feature>({
    {"float64", &Capabilities::float64},
    {"float16", &Capabilities::float16},
    {"float16_denormals", &Capabilities::float16_denormals},
    {"float16_dot", &Capabilities::float16_dot},
    {"int8_dot", &Capabilities::int8_dot},
    {"subgroups", &Capabilities::subgroups},
    {"float_atomics", &Capabilities::float_atomics},
    {"int64_atomics", &Capabilities::int64_atomics},
    {"cooperative_matrix", &Capabilities::cooperative_matrix},
    {"bfloat16_matrices", &Capabilities::bfloat16_matrices},
    {"int8_matrices", &Capabilities::int8_matrices},
    {"fragment_layout", &Capabilities::fragment_layout},
    {"unified_memory", &Capabilities::unified_memory},
    {"overlap", &Capabilities::overlap},
});

// No kernel uses this extension, but PUMICE_LIMITS must go on accepting every name of a release.
constexpr std::string_view kUnusedFeature = "cooperative_matrix2";

constexpr auto kLimits = std::to_array<Limit>({
    {"compute_units", &Capabilities::compute_units, 1},
    {"threads", &Capabilities::threads, 128},
    {"groups", &Capabilities::groups, 1},
    {"shared_bytes", &Capabilities::shared_bytes, 16384},
    {"push_constant_bytes", &Capabilities::push_constant_bytes, 16},
    {"memory_bytes", &Capabilities::memory_bytes, 0},
    {"buffer_bytes", &Capabilities::buffer_bytes, 1},
    {"narrow_bytes", &Capabilities::narrow_bytes, 0},
    {"registers", &Capabilities::registers, 32},
    {"thread_shared_bytes", &Capabilities::thread_shared_bytes, 32},
});

int64_t parse_value(std::string_view entry) {
  const size_t equals = entry.find('=');
  const std::string digits(trimmed(entry.substr(std::min(equals, entry.size() - 1) + 1)));
  if (const std::optional<bool> is_on = text::parse_switch(digits)) return *is_on ? 1 : 0;
  const std::optional<int64_t> value = text::parse_whole_number<int64_t>(digits);
  if (!value) fail("PUMICE_LIMITS: '", entry, "' is not of the form name=whole number");
  return *value;
}

void apply(Capabilities& capabilities, std::string_view entry) {
  const std::string_view name = trimmed(entry.substr(0, entry.find('=')));
  const int64_t value = parse_value(entry);
  if (name == kUnusedFeature) return;
  std::string known;
  for (const Feature& feature : kFeatures) {
    known += concat(" ", feature.name);
    if (feature.name != name) continue;
    capabilities.*feature.member &= value != 0;
    return;
  }
  for (const Limit& limit : kLimits) {
    known += concat(" ", limit.name);
    if (limit.name != name) continue;
    if (value < limit.least) fail("PUMICE_LIMITS: ", name, " must be at least ", limit.least);
    capabilities.*limit.member = std::min(capabilities.*limit.member, value);
    return;
  }
  fail("PUMICE_LIMITS: '", name, "' is not one of", known);
}

}  // namespace

const char* name_of(MatrixTier tier) {
  constexpr std::array kNames = {"fma", "cooperative_matrix"};
  return kNames[static_cast<size_t>(tier)];
}

const char* name_of(DeviceKind kind) {
  constexpr std::array kNames = {"discrete", "integrated", "virtual", "other", "software"};
  return kNames[static_cast<size_t>(kind)];
}

std::optional<MatrixShape> Capabilities::matrix_shape(DType dtype) const {
  if (cooperative_matrix && dtype == DType::kFloat16) return float16_matrix;
  if (cooperative_matrix && bfloat16_matrices && dtype == DType::kBFloat16) return bfloat16_matrix;
  return std::nullopt;
}

MatrixTier Capabilities::matrix_tier(DType dtype) const {
  return matrix_shape(dtype) ? MatrixTier::kCooperative : MatrixTier::kFma;
}

void Capabilities::restrict(std::string_view limits) {
  while (!limits.empty()) {
    const size_t length = std::min(limits.find(','), limits.size());
    const std::string_view entry = trimmed(limits.substr(0, length));
    if (!entry.empty()) apply(*this, entry);
    limits.remove_prefix(std::min(length + 1, limits.size()));
  }
  float16_denormals &= float16;
  float16_dot &= float16;
  cooperative_matrix &= subgroups;
  int8_matrices &= cooperative_matrix;
  fragment_layout &= cooperative_matrix;
}

std::string Capabilities::as_limits() const {
  std::string list;
  for (const Feature& feature : kFeatures)
    list += concat(feature.name, '=', this->*feature.member, ',');
  for (const Limit& limit : kLimits) list += concat(limit.name, '=', this->*limit.member, ',');
  list.pop_back();
  return list;
}

}  // namespace pumice::gpu
