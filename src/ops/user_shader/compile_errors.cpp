#include "ops/user_shader/compile_errors.h"

#include <charconv>

#include "gpu/compiler/user_code.h"

namespace pumice::ops {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// glslang knows an accessor only as a function or a field that has the tensor's name in its own.
std::string explain(const UserKernel& kernel, std::string_view complaint) {
  if (complaint.find("ubgroup") != kNowhere && complaint.find("extension") != kNowhere) {
    return concat(complaint, " (subgroups need a device that has them, and a group_size that is a ",
                  "multiple of their size; test SUBGROUP_SIZE)");
  }
  const std::string_view word = complaint.substr(1, complaint.find('\'', 1) - 1);
  const size_t prefix = word.find(gpu::kUserPrefix);
  if (!complaint.starts_with('\'') || prefix == kNowhere) return std::string(complaint);
  std::string_view accessor = word.substr(0, prefix);
  std::string_view name = word.substr(prefix + gpu::kUserPrefix.size());
  if (accessor == "load_" || accessor == "store_" || accessor == "atomic_add_") {
    accessor.remove_suffix(1);
    for (const Parameter& parameter : kernel.parameters) {
      if (!parameter.is_tensor() || parameter.name != name) continue;
      return concat(accessor, "() cannot take the ", parameter.spelling(), ' ', name);
    }
  } else if (name.ends_with("_numel") || name.ends_with("_sizes")) {
    name = name.substr(0, name.rfind('_'));
  } else if (name.ends_with("_DTYPE_from") || name.ends_with("_DTYPE_value")) {
    name = name.substr(0, name.rfind("_DTYPE"));
  } else {
    return std::string(complaint);
  }
  return concat(name, " is not a tensor of this kernel");
}

}  // namespace

// A message reads "ERROR: FILE:LINE: complaint". One that is in no line of the user's, such as a
// recursion, is given to the kernel's first.
void throw_at_user_line(const UserKernel& kernel, const Error& error) {
  constexpr std::string_view kMark = "\nERROR: ";
  std::string_view message = error.what();
  const size_t start = message.find(kMark);
  if (start == kNowhere) return;
  message.remove_prefix(start + kMark.size());
  message = message.substr(0, message.find('\n'));
  int line = kernel.line;
  if (message.starts_with(concat(kUserFile, ':'))) {
    std::from_chars(&message[kUserFile.size() + 1], message.data() + message.size(), line);
  }
  if (const size_t colon = message.find(": "); colon != kNowhere) message.remove_prefix(colon + 2);
  if (message.starts_with("'' :")) message.remove_prefix(message.find_first_not_of("': "));
  message = message.substr(0, message.find_last_not_of(": ") + 1);
  kernel.text->fail_at(line, explain(kernel, message));
}

}  // namespace pumice::ops
