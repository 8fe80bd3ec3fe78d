#include "graph/ir/operator.h"

#include <sstream>
#include <vector>

namespace pumice::graph {
namespace {

std::vector<void (*)(Registry&)>& registrations() {
  static std::vector<void (*)(Registry&)> all;
  return all;
}

// "cat" becomes "aten.cat.default".
std::string full_name(std::string name) {
  if (name.find('.') == std::string::npos) name += ".default";
  const size_t colons = name.find("::");
  return colons == std::string::npos ? "aten." + name : name.replace(colons, 2, ".");
}

}  // namespace

void Registry::add(std::string_view names, Operator descriptor) {
  if (descriptor.since > kOperatorSet) fail(names, " needs kOperatorSet to be raised");
  std::istringstream words{std::string(names)};
  for (std::string name; words >> name;) {
    descriptor.name = full_name(name);
    if (!all_.emplace(descriptor.name, descriptor).second) fail(name, " has two descriptors");
  }
}

const Operator* Registry::find(std::string_view name) const {
  const auto found = all_.find(name);
  return found != all_.end() ? &found->second : nullptr;
}

Registration::Registration(void (*add)(Registry&)) { registrations().push_back(add); }

const Registry& operators() {
  static const Registry& registry = *[] {
    auto* made = new Registry;
    for (const auto add : registrations()) add(*made);
    return made;
  }();
  return registry;
}

}  // namespace pumice::graph
