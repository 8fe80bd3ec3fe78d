#include "graph/operators/table.h"

#include <sstream>

namespace pumice::graph {

void Operators::add(std::string_view names, const std::function<void(Call&)>& plan, int since) {
  std::istringstream words{std::string(names)};
  for (std::string name; words >> name;) {
    if (name.find('.') == std::string::npos) name += ".default";
    all_[name] = {name, plan, since};
  }
}

const Operator* Operators::find(std::string_view name) const {
  const auto found = all_.find(name);
  return found != all_.end() ? &found->second : nullptr;
}

const Operators& operators() {
  static const Operators& table = *[] {
    auto* made = new Operators;
    for (const auto add : {add_views, add_elementwise, add_assembly, add_indexing, add_rows,
                           add_norms, add_products, add_convolution, add_images}) {
      add(*made);
    }
    return made;
  }();
  return table;
}

}  // namespace pumice::graph
