#include "gpu/compiler/preamble.h"

#include <algorithm>
#include <array>
#include <utility>

#include "gpu/base/arithmetic.h"
#include "gpu/base/error.h"
#include "gpu/stream/command.h"

namespace pumice::gpu {
namespace {

using Kind = Declaration::Kind;

template <class Value>
std::string define(std::string_view name, const Value& value) {
  return concat("#define ", name, ' ', value, '\n');
}

std::string include(std::string_view path) { return concat("#include \"", path, "\"\n"); }

std::string device_constants(const VariantOptions& options, const Capabilities& capabilities,
                             const Quirks& quirks) {
  const int64_t lanes = std::max(options.subgroup_size, capabilities.subgroup_size);
  return define("THREADS", options.threads) + define("WIDE_INDEX", options.wide_index) +
         define("SUBGROUP_SIZE", options.subgroup_size) +
         define("REGISTERS", capabilities.registers * capabilities.subgroup_size / lanes) +
         define("HAS_FLOAT16", capabilities.float16) +
         define("HAS_FLOAT16_DENORMALS", capabilities.float16_denormals) +
         define("HAS_FLOAT_ATOMICS", capabilities.float_atomics) +
         define("HAS_SLOW_PRECISE", quirks.has_slow_precise);
}

std::string constants(std::span<const Declaration> declarations) {
  std::string text;
  const Declaration* previous = nullptr;
  for (const Declaration& declaration : declarations) {
    if (declaration.kind == Kind::kListItem && previous != nullptr &&
        previous->name == declaration.name) {
      text.pop_back();
      text += concat(", ", declaration.detail, '\n');
    } else if (declaration.kind == Kind::kConstant || declaration.kind == Kind::kListItem) {
      text += define(declaration.name, declaration.detail);
    } else if (declaration.kind == Kind::kText) {
      text += define(declaration.name, reinterpret_cast<const char*>(declaration.detail));
    } else if (declaration.kind == Kind::kComputeType) {
      text += define("COMPUTE_DTYPE", name_of(declaration.dtype())) +
              define(concat("COMPUTES_", name_of(declaration.dtype())), 1) +
              define(concat("T_IS_", name_of(computed_as(declaration.dtype()))), 1);
    }
    if (declaration.is_buffer() || declaration.kind == Kind::kComputeType ||
        declaration.kind == Kind::kComputed) {
      text += define(concat("USES_", name_of(declaration.dtype())), 1);
      if (is_complex(declaration.dtype())) {
        text += define("USES_COMPLEX", 1) +
                define(concat("USES_", name_of(real_of(declaration.dtype()))), 1);
      }
    }
    previous = &declaration;
  }
  return text;
}

// The block of arguments, in the order and with the padding of Launch::pack.
class ArgumentBlock {
 public:
  ArgumentBlock(const Variant& variant, bool is_checked)
      : index_bytes_(variant.options.wide_index ? 8 : 4) {
    if (has_fault_record(variant.declarations, is_checked)) add("uint64_t", "fault_address", 8, 8);
    if (is_checked) add("uint", "first_fault_site", 4, 4);
    for (const Declaration& declaration : variant.declarations) {
      if (declaration.kind == Kind::kComputeType)
        value_bytes_ = bytes_of(computed_as(declaration.dtype()));
      if (declaration.is_column) continue;
      if (declaration.is_argument()) add_argument(declaration);
      if (!declaration.is_buffer()) continue;
      add("uint64_t", concat(declaration.name, "_address"), 8, 8);
      if (is_checked) add("uint64_t", concat(declaration.name, "_bytes"), 8, 8);
    }
  }

  const std::string& fields() const { return fields_; }
  int64_t bytes() const { return bytes_; }

 private:
  void add(const char* type, const std::string& name, int64_t bytes, int64_t alignment) {
    fields_ += concat(type, ' ', name, "; ");
    bytes_ = round_up(bytes_, alignment) + bytes;
  }

  void add_argument(const Declaration& declaration) {
    struct Type {
      const char* name;
      int64_t bytes;
      int64_t alignment;
    };
    const auto types = std::to_array<Type>({
        {"int", 4, 4},
        {"uint64_t", 8, 8},
        {"float", 4, 4},
        {"T", value_bytes_, value_bytes_},
        {"index_t", index_bytes_, index_bytes_},
        {"Divisor", index_bytes_ == 8 ? 8 : 12, index_bytes_},
    });
    if (declaration.kind == Kind::kValue && value_bytes_ == 16 && !std::exchange(spills_, true)) {
      add("uint64_t", concat("spill_padding[", kMaxPushBytes / 8, ']'), kMaxPushBytes, 8);
    }
    const Type& type = types[static_cast<int>(declaration.kind) - static_cast<int>(Kind::kInt)];
    const std::string length = declaration.detail > 0 ? concat('[', declaration.detail, ']') : "";
    add(type.name, declaration.name + length, type.bytes * std::max<int64_t>(declaration.detail, 1),
        type.alignment);
  }

  int64_t index_bytes_;
  int64_t value_bytes_ = 4;
  bool spills_ = false;  // for the sake of a complex128; see Launch::pack
  std::string fields_;
  int64_t bytes_ = 0;
};

// Numbers the columns of an ArgumentTable. The fields that a buffer's accessors look for become
// cells of the current row.
std::string table_columns(std::span<const Declaration> declarations, bool is_checked) {
  std::string text;
  int columns = 0;
  const auto next_cell = [&] {
    return concat("cells[table_row * TABLE_COLUMNS + ", columns++, ']');
  };
  for (const Declaration& declaration : declarations) {
    if (!declaration.is_column) continue;
    if (declaration.is_argument()) text += define(concat(declaration.name, "_COLUMN"), columns++);
    if (!declaration.is_buffer()) continue;
    text += define(concat(declaration.name, "_address"), next_cell());
    if (is_checked) text += define(concat(declaration.name, "_bytes"), next_cell());
  }
  return text + define("TABLE_COLUMNS", columns);
}

std::string arguments(const Variant& variant, const Capabilities& capabilities, bool is_checked) {
  const ArgumentBlock block(variant, is_checked);
  const bool has_table = std::ranges::any_of(variant.declarations, &Declaration::is_column);
  const bool is_spilled =
      has_table || kPushHeaderBytes + block.bytes() > capabilities.push_constant_bytes;
  std::string text = define("ARGUMENTS", block.fields() + (has_table ? "uint64_t cells[];" : "")) +
                     define("ARGUMENTS_ARE_SPILLED", is_spilled) + include("gpu/glsl/prelude.glsl");
  if (!has_table) return text;
  return text + table_columns(variant.declarations, is_checked) +
         include("gpu/glsl/argument_table.glsl");
}

std::string accessors(std::span<const Declaration> declarations) {
  std::string text;
  int number = 0;
  for (const Declaration& declaration : declarations) {
    if (!declaration.is_buffer() && declaration.kind != Kind::kComputed) continue;
    text += define(concat(declaration.name, "_DTYPE"), name_of(declaration.dtype())) +
            define(concat(declaration.name, "_BYTES"), bytes_of(declaration.dtype()));
    if (!declaration.is_buffer()) continue;
    text += define("BUFFER", declaration.name) + define("BUFFER_NUMBER", number++) +
            define("BUFFER_BYTES", bytes_of(declaration.dtype())) +
            define("BUFFER_IS_FLOAT16", declaration.dtype() == DType::kFloat16) +
            define("BUFFER_IS_FLOAT", is_float(declaration.dtype())) +
            define("BUFFER_IS_ATOMIC", declaration.kind == Kind::kAtomic) +
            define("BUFFER_IS_READ",
                   declaration.kind == Kind::kRead || declaration.kind == Kind::kUpdate) +
            define("BUFFER_IS_WRITTEN", declaration.kind != Kind::kRead) +
            include("gpu/glsl/accessors.glsl");
  }
  for (const Declaration& declaration : declarations) {
    if (declaration.kind == Kind::kSource) text += declaration.name;
  }
  return text;
}

}  // namespace

constinit const Name kReports = "REPORTS";

bool has_fault_record(std::span<const Declaration> declarations, bool is_checked) {
  const auto reports = [](const Declaration& one) { return one.name == kReports.text(); };
  return is_checked || std::ranges::any_of(declarations, reports);
}

std::string write_source(const Variant& variant, const Capabilities& capabilities,
                         const Quirks& quirks, bool is_checked) {
  return "#version 460\n#extension GL_GOOGLE_include_directive : require\n" +
         device_constants(variant.options, capabilities, quirks) + define("CHECKED", is_checked) +
         constants(variant.declarations) + arguments(variant, capabilities, is_checked) +
         accessors(variant.declarations) + include(variant.options.shader);
}

}  // namespace pumice::gpu
