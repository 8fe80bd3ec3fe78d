#include "aten/core/kernel.h"

namespace pumice::aten {

c10::OperatorHandle begin_fallback(const char* name, const Unsupported& reason) {
  const bool has_namespace = std::string_view(name).find("::") != std::string_view::npos;
  const std::string whole = concat(has_namespace ? "" : "aten::", name);
  note_fallback(whole, reason.what());
  const size_t dot = whole.find('.');
  const std::string overload = dot == std::string::npos ? "" : whole.substr(dot + 1);
  return c10::Dispatcher::singleton().findSchemaOrThrow(whole.substr(0, dot).c_str(),
                                                        overload.c_str());
}

}  // namespace pumice::aten
