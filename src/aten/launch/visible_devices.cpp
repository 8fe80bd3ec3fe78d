#include "aten/launch/visible_devices.h"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "gpu/base/error.h"
#include "gpu/device/device_filter.h"
#include "text/typed.h"

namespace pumice::aten {
namespace {

// As on CUDA, the list ends at the first entry that names no device.
std::vector<size_t> listed_places(const char* list, size_t count) {
  std::vector<size_t> places;
  std::istringstream entries{std::string(text::trimmed(list))};
  for (std::string entry; std::getline(entries, entry, ',');) {
    const size_t place = text::parse_whole_number<size_t>(text::trimmed(entry)).value_or(count);
    if (place >= count) break;
    if (std::ranges::find(places, place) == places.end()) places.push_back(place);
  }
  if (places.empty()) {
    fail("CUDA_VISIBLE_DEVICES is '", list, "', but must list devices by number, from 0 to ",
         count - 1);
  }
  return places;
}

std::vector<size_t> visible_places(std::span<const gpu::DeviceInfo> usable) {
  if (usable.empty()) return {};
  if (const char* list = std::getenv("CUDA_VISIBLE_DEVICES")) {
    return listed_places(list, usable.size());
  }
  std::vector<size_t> places;
  for (size_t place = 0; place < usable.size(); ++place) {
    if (usable[place].kind == usable.front().kind) places.push_back(place);
  }
  return places;
}

}  // namespace

void follow_cuda_visible_devices() { gpu::set_device_filter(visible_places); }

}  // namespace pumice::aten
