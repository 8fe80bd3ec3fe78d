#include "ops/user_shader/library.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "gpu/base/error.h"
#include "gpu/compiler/user_code.h"
#include "ops/user_shader/definitions.h"

namespace pumice::ops {
namespace {

using gpu::Name;
using Kind = Definition::Kind;
using Tokens = std::span<const Token>;
using Words = std::set<std::string_view>;

constexpr int kMaxTensors = 16;
constexpr int kMaxScalars = 32;

constexpr std::string_view kExample = "kernel void name(out tensor y, in tensor x, float a)";
constexpr std::string_view kBody = "user_kernel_body";

struct Refusal {
  std::string_view word;
  std::string_view reason;
};

// The first two would declare what no pipeline binds. The rest start again in each piece of a large
// grid.
constexpr auto kRefusals = std::to_array<Refusal>({
    {"layout", "a shader has no layouts: its kernels take parameters, and a call has a group_size"},
    {"uniform", "a shader has no uniforms: its kernels take parameters"},
    {"gl_GlobalInvocationID", "use thread_index() for gl_GlobalInvocationID"},
    {"gl_WorkGroupID", "use group_index() for gl_WorkGroupID"},
    {"gl_NumWorkGroups", "pass the number of workgroups as a parameter"},
});

// Macros of the preamble, which would be expanded in a parameter's name.
constexpr auto kTakenNames = std::to_array<std::string_view>({"T", "THREADS", "args", "index_t"});

// The preamble enables these.
bool is_own_extension(std::string_view name) {
  return name.starts_with("GL_KHR_shader_subgroup_") || name == "GL_EXT_control_flow_attributes" ||
         name == "GL_EXT_shader_explicit_arithmetic_types_int64";
}

// Whether the preamble has a directive's meaning already.
bool is_redundant(const ShaderText& text, Tokens directive) {
  if (directive.size() < 2) return true;
  const Token& word = directive[1];
  if (word == "include") text.fail_at(word.line, "a shader includes no files");
  if (word == "extension" && (directive.size() < 3 || !is_own_extension(directive[2].text))) {
    text.fail_at(word.line, "a shader cannot enable this extension");
  }
  return word == "version" || word == "extension" || word == "line";
}

std::vector<Token> tokens_of(const ShaderText& text) {
  const std::vector<Token> all = text.tokenize();
  std::vector<Token> kept;
  std::vector<int> open_conditions;
  for (Tokens rest = all; !rest.empty();) {
    const Tokens taken = rest[0].is_in_directive ? directive_at(rest) : rest.first(1);
    rest = rest.subspan(taken.size());
    if (taken[0].is_in_directive && is_redundant(text, taken)) continue;
    kept.insert(kept.end(), taken.begin(), taken.end());
    if (!taken[0].is_in_directive) continue;
    if (taken[1].text.starts_with("if")) open_conditions.push_back(taken[1].line);
    if (taken[1] == "endif" && !open_conditions.empty()) open_conditions.pop_back();
  }
  if (!open_conditions.empty()) text.fail_at(open_conditions.back(), "this has no #endif");
  for (const Token& token : kept) {
    const auto refusal = std::ranges::find(kRefusals, token.text, &Refusal::word);
    if (refusal != kRefusals.end()) text.fail_at(token.line, refusal->reason);
  }
  return kept;
}

bool is_name(const Token& token) { return token.is_word() && token.text[0] > '9'; }

// `words` are followed by a comma or a parenthesis.
Parameter read_parameter(const ShaderText& text, Tokens words, size_t place) {
  std::string type;
  for (const Token& word : words.first(words.empty() ? 0 : words.size() - 1)) {
    if (word != "const" && word != "in") type += concat(type.empty() ? "" : " ", word.text);
  }
  const auto& spellings = Parameter::kSpellings;
  const size_t found =
      type == "tensor" ? 0 : std::ranges::find(spellings, type) - spellings.begin();
  if (found == spellings.size() || !is_name(words.back())) {
    std::string all;
    for (const std::string_view one : spellings) all += concat(all.empty() ? "" : ", ", one);
    text.fail_at(words.data()->line, concat("parameter ", place + 1,
                                            " must be a name after one of ", "these types: ", all));
  }
  if (std::ranges::count(kTakenNames, words.back().text) > 0) {
    text.fail_at(words.back().line, concat("a parameter cannot be called ", words.back().text));
  }
  Parameter parameter{std::string(words.back().text), static_cast<Parameter::Type>(found)};
  const std::string field =
      parameter.is_tensor() ? concat(gpu::kUserPrefix, parameter.name) : concat("scalar", place);
  parameter.field = Name::interned(field);
  parameter.numel_field = Name::interned(field + "_numel");
  parameter.sizes_field = Name::interned(field + "_sizes");
  return parameter;
}

// Reads a kernel's header, and returns the tokens of the function that stands for the kernel. That
// has only the scalars as parameters.
std::vector<Token> read_header(const ShaderText& text, Tokens tokens, UserKernel& kernel) {
  kernel.line = tokens[0].line;
  const Tokens body(std::ranges::find(tokens, "{", &Token::text), tokens.end());
  const Tokens header = tokens.first(tokens.size() - body.size());
  if (body.empty() || header.size() < 5 || header[1] != "void" || !is_name(header[2]) ||
      header[3] != "(" || header.back() != ")") {
    text.fail_at(kernel.line, concat("a kernel is written as `", kExample, " { ... }`"));
  }
  kernel.name = Name::interned(header[2].text);
  std::vector<Token> function{header[1], {kBody, header[2].line}, header[3]};
  for (Tokens rest = header.subspan(4); rest.size() > 1;) {
    const auto end = std::ranges::find(rest.first(rest.size() - 1), ",", &Token::text);
    const Tokens words(rest.begin(), end);
    rest = rest.subspan(words.size() + 1);
    const Parameter parameter = read_parameter(text, words, kernel.parameters.size());
    if (std::ranges::count(kernel.parameters, parameter.name, &Parameter::name) > 0) {
      text.fail_at(words.back().line, concat("two parameters are called ", parameter.name));
    }
    kernel.parameters.push_back(parameter);
    if (parameter.is_tensor()) continue;
    if (function.back() != "(") function.push_back({",", function.back().line});
    function.insert(function.end(), words.begin(), words.end());
  }
  const auto tensors = std::ranges::count_if(kernel.parameters, &Parameter::is_tensor);
  if (tensors > kMaxTensors || std::ssize(kernel.parameters) - tensors > kMaxScalars) {
    text.fail_at(kernel.line, concat("a kernel takes at most ", kMaxTensors, " tensors and ",
                                     kMaxScalars, " scalars"));
  }
  if (std::ranges::none_of(kernel.parameters, &Parameter::is_written)) {
    text.fail_at(kernel.line, "a kernel needs an out, inout or atomic tensor to write");
  }
  function.push_back(header.back());
  function.insert(function.end(), body.begin(), body.end());
  return function;
}

// Other kernels' code would name tensors that this one lacks, and take its shared memory.
// Directives all stay, so that conditions still match.
std::vector<Token> tokens_for(const Definition& kernel, Tokens function, const Words& words,
                              Tokens all, std::span<const Definition> definitions) {
  std::vector<bool> is_dropped(all.size());
  for (const Definition& definition : definitions) {
    const auto is_reached = [&](std::string_view name) { return words.contains(name); };
    const bool is_unused =
        definition.kind == Kind::kOptional && std::ranges::none_of(definition.names, is_reached);
    if (definition.kind != Kind::kKernel && !is_unused) continue;
    for (const Token& token : definition.tokens) {
      is_dropped[&token - all.data()] = !token.is_in_directive || &definition == &kernel;
    }
  }
  std::vector<Token> kept;
  for (size_t i = 0; i < all.size(); ++i) {
    if (&all[i] == kernel.tokens.data()) kept.insert(kept.end(), function.begin(), function.end());
    if (!is_dropped[i]) kept.push_back(all[i]);
  }
  return kept;
}

bool has_prefix(const Words& words, std::string_view prefix, bool (*follows)(char) = nullptr) {
  return std::ranges::any_of(words, [&](std::string_view word) {
    return word.size() > prefix.size() && word.starts_with(prefix) &&
           (follows == nullptr || follows(word[prefix.size()]));
  });
}

std::string call_of(const UserKernel& kernel) {
  std::string arguments;
  for (const Parameter& parameter : kernel.parameters) {
    if (parameter.is_tensor()) continue;
    arguments += concat(arguments.empty() ? "" : ", ", parameter.spelling(), "(args.",
                        parameter.field.text(), ')');
  }
  return concat(kBody, '(', arguments, ')');
}

UserKernel read_kernel(const std::shared_ptr<const ShaderText>& text, Tokens all,
                       const Definition& definition, std::span<const Definition> definitions) {
  UserKernel kernel{.text = text};
  const std::vector<Token> function = read_header(*text, definition.tokens, kernel);
  const Words words = words_reached(definition, definitions);
  kernel.uses_sizes = words.contains("size");
  kernel.uses_subgroups =
      has_prefix(words, "subgroup", [](char c) { return c >= 'A' && c <= 'Z'; }) ||
      has_prefix(words, "gl_Subgroup") || words.contains("gl_NumSubgroups") ||
      words.contains("SUBGROUP_SIZE");
  const bool cooperates = kernel.uses_subgroups || words.contains("barrier");
  kernel.glsl = Name::interned(concat(
      has_prefix(words, "math_") ? "#include \"ops/core/math/math.glsl\"\n" : "",
      "#include \"ops/user_shader/interface.glsl\"\n#define USER_KERNEL_CALL ", call_of(kernel),
      "\n#define USER_KERNEL_COOPERATES ", cooperates, "\n#line 1 \"", kUserFile, "\"\n",
      text_of(tokens_for(definition, function, words, all, definitions))));
  return kernel;
}

const UserKernel* find_kernel(std::span<const UserKernel> kernels, std::string_view name) {
  const auto found =
      std::ranges::find_if(kernels, [&](const UserKernel& one) { return one.name.text() == name; });
  return found != kernels.end() ? &*found : nullptr;
}

std::vector<UserKernel> read_kernels(std::string_view source) {
  const auto text = std::make_shared<const ShaderText>(source);
  const std::vector<Token> tokens = tokens_of(*text);
  const std::vector<Definition> definitions = find_definitions(*text, tokens);
  std::vector<UserKernel> kernels;
  for (const Definition& definition : definitions) {
    if (definition.kind == Kind::kOther && definition.tokens[0] == "buffer") {
      text->fail_at(definition.tokens[0].line, "a shader has no buffers: its kernels take tensors");
    }
    if (definition.kind != Kind::kKernel) continue;
    const UserKernel kernel = read_kernel(text, tokens, definition, definitions);
    if (find_kernel(kernels, kernel.name.text()) != nullptr) {
      text->fail_at(kernel.line, concat("two kernels are called ", kernel.name.text()));
    }
    kernels.push_back(kernel);
  }
  if (kernels.empty()) fail("the shader has no kernel, such as `", kExample, " { ... }`");
  return kernels;
}

}  // namespace

const std::vector<UserKernel>& user_kernels(std::string_view source) {
  static std::mutex& mutex = *new std::mutex;
  static auto& libraries = *new std::map<std::string, std::vector<UserKernel>, std::less<>>;
  const std::lock_guard lock(mutex);
  const auto found = libraries.find(source);
  if (found != libraries.end()) return found->second;
  return libraries.emplace(source, read_kernels(source)).first->second;
}

const UserKernel& user_kernel(std::string_view source, std::string_view name) {
  const UserKernel* kernel = find_kernel(user_kernels(source), name);
  if (kernel == nullptr) fail("the shader has no kernel called ", name);
  return *kernel;
}

}  // namespace pumice::ops
