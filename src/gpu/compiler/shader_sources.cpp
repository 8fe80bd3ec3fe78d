#include "gpu/compiler/shader_sources.h"

#include <map>
#include <mutex>
#include <set>

#include "gpu/base/error.h"

namespace pumice::gpu {
namespace {

struct Library {
  Library() {
    for (const ShaderSource& source : embedded_shaders()) texts[source.path] = source.text;
  }

  std::mutex mutex;
  std::map<std::string_view, std::string_view> texts;
};

Library& library() {
  static Library& made = *new Library;
  return made;
}

void append_dependencies(std::string_view source, std::set<std::string_view>& seen,
                         std::string& text) {
  constexpr std::string_view kDirective = "#include \"";
  for (size_t at = source.find(kDirective); at != std::string_view::npos;
       at = source.find(kDirective, at)) {
    at += kDirective.size();
    const std::string_view path = source.substr(at, source.find('"', at) - at);
    if (!seen.insert(path).second) continue;
    text += shader_text(path);
    append_dependencies(shader_text(path), seen, text);
  }
}

}  // namespace

void add_shader(ShaderSource source) {
  const std::lock_guard lock(library().mutex);
  library().texts[source.path] = source.text;
}

std::string_view shader_text(std::string_view path) {
  const std::lock_guard lock(library().mutex);
  const auto found = library().texts.find(path);
  if (found == library().texts.end()) fail("there is no shader called ", path);
  return found->second;
}

std::string with_dependencies(std::string_view source) {
  std::set<std::string_view> seen;
  std::string text(source);
  append_dependencies(source, seen, text);
  return text;
}

}  // namespace pumice::gpu
