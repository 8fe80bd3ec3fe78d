#include "ops/user_shader/user_shader.h"

#include <list>
#include <utility>

#include "gpu/compiler/user_code.h"
#include "ops/core/layout.h"
#include "ops/elementwise/elementwise.h"
#include "ops/user_shader/compile_errors.h"

namespace pumice::ops {
namespace {

using Kind = gpu::Declaration::Kind;
using Type = Parameter::Type;

constexpr gpu::Name kShader = "ops/user_shader/user_shader.comp";
constexpr gpu::Name kThreadCount = "user_thread_count";
constexpr int64_t kMaxGroupSize = 1024;  // glslang's
constexpr int64_t kMaxThreads = int64_t{1} << 40;

struct Binding {
  const Parameter* parameter;
  View view = {};
  Scalar number = 0;

  gpu::Range range() const { return gpu::Array(view).range; }
};

template <class Item>
const Item& take(std::span<const Item>& items) {
  expect(!items.empty(), "it is given too few arguments");
  return std::exchange(items, items.subspan(1))[0];
}

DType first_dtype(const UserKernel& kernel, const ShaderArguments& arguments) {
  const Parameter& first = *std::ranges::find_if(kernel.parameters, &Parameter::is_tensor);
  std::span<const View> views = first.is_written() ? arguments.written : arguments.read;
  return take(views).dtype;
}

bool fits(Type type, DType compute_type, int64_t number) {
  if (type == Type::kInt || (type == Type::kValue && compute_type == DType::kInt32)) {
    return std::in_range<int32_t>(number);
  }
  if (type == Type::kUInt || (type == Type::kValue && compute_type == DType::kUInt32)) {
    return std::in_range<uint32_t>(number);
  }
  return type != Type::kIndex || number >= 0;
}

std::vector<Binding> bind(const UserKernel& kernel, const ShaderArguments& arguments) {
  const DType compute_type = computed_as(first_dtype(kernel, arguments));
  std::span<const View> written = arguments.written;
  std::span<const View> read = arguments.read;
  std::span<const Scalar> integers = arguments.integers;
  std::span<const Scalar> reals = arguments.reals;
  std::vector<Binding> bindings;
  bindings.reserve(kernel.parameters.size());
  for (const Parameter& parameter : kernel.parameters) {
    Binding& binding = bindings.emplace_back(Binding{&parameter});
    const bool is_value = parameter.type == Type::kValue;
    if (parameter.is_tensor()) {
      binding.view = at_least_1d(take(parameter.is_written() ? written : read));
      if (parameter.type == Type::kAtomic && is_complex(binding.view.dtype)) {
        fail("the atomic tensor ", parameter.name, " is complex; pass view_as_real() of it");
      }
    } else if (is_value && is_complex(compute_type)) {
      const double real = take(reals).real();
      binding.number = Scalar::complex(real, take(reals).real());
    } else if (parameter.type == Type::kFloat || (is_value && is_float(compute_type))) {
      binding.number = take(reals);
    } else {
      binding.number = take(integers);
      if (!fits(parameter.type, compute_type, binding.number.whole())) {
        fail(binding.number.whole(), " does not fit ", parameter.spelling(), ' ', parameter.name);
      }
    }
  }
  expect(written.empty() && read.empty() && integers.empty() && reals.empty(),
         "it is given too many arguments");
  return bindings;
}

void check_grid(const ShaderArguments& arguments, int64_t max_group_size) {
  if (arguments.threads < 0 || arguments.threads > kMaxThreads) {
    fail("threads must be from 0 to 2^40, not ", arguments.threads);
  }
  if (const int64_t size = arguments.group_size.value_or(1); size < 1 || size > max_group_size) {
    fail("group_size must be from 1 to ", max_group_size, ", not ", size);
  }
}

// The last copy would decide, or the last thread.
void check_writes(std::span<const Binding> bindings) {
  for (size_t i = 0; i < bindings.size(); ++i) {
    const auto& [parameter, view, number] = bindings[i];
    if (!parameter->is_written() || view.count() == 0) continue;
    if (view.is_expanded()) {
      fail("it cannot write ", parameter->name, ", whose elements share memory; clone() it first");
    }
    for (const Binding& other : bindings.first(i)) {
      if (!other.parameter->is_written() || !other.range().overlaps(bindings[i].range())) continue;
      if (view.data == other.view.data || (is_dense(view) && is_dense(other.view))) {
        fail("it cannot write both ", other.parameter->name, " and ", parameter->name,
             ", which share memory");
      }
    }
  }
}

// Atomics take 4 bytes at least, and a wide sum is rounded only once.
DType bound_dtype(const Binding& binding) {
  const DType dtype = binding.view.dtype;
  return binding.parameter->type == Type::kAtomic ? computed_as(dtype) : dtype;
}

bool needs_copy(const Binding& binding, std::span<const Binding> all) {
  if (!binding.view.is_contiguous() || bound_dtype(binding) != binding.view.dtype) return true;
  return !binding.parameter->is_written() && std::ranges::any_of(all, [&](const Binding& other) {
    return other.parameter->is_written() && other.range().overlaps(binding.range());
  });
}

void add_tensor(Launch& launch, const Parameter& parameter, const View& view, bool has_sizes) {
  if (parameter.type == Type::kIn) launch.read(parameter.field, view);
  if (parameter.type == Type::kOut) launch.write(parameter.field, view);
  if (parameter.type == Type::kInOut) launch.update(parameter.field, view);
  if (parameter.type == Type::kAtomic) launch.atomic(parameter.field, view);
  launch.set_index(parameter.numel_field, view.count());
  if (has_sizes) launch.set_indices(parameter.sizes_field, view.sizes);
}

void add_scalar(Launch& launch, const Parameter& parameter, Scalar number) {
  switch (parameter.type) {
    case Type::kBool:
      launch.set_int(parameter.field, static_cast<int64_t>(number.whole() != 0));
      break;
    case Type::kInt64:
      launch.set_uint64(parameter.field, number.whole());
      break;
    case Type::kIndex:
      launch.set_index(parameter.field, number.whole());
      break;
    case Type::kFloat:
      launch.set_float(parameter.field, static_cast<float>(number.real()));
      break;
    case Type::kValue:
      launch.set_value(parameter.field, number);
      break;
    default:
      launch.set_int(parameter.field, static_cast<int32_t>(number.whole()));
  }
}

// The stream's own threads compile it, once the device is idle.
void compile(Device& device, const UserKernel& kernel, Launch& launch, int64_t groups) {
  with_user_lines(kernel, [&] {
    if (launch.resources_if_compiled(groups)) return;
    device.stream().wait(device.stream().last());
    launch.resources(groups);
  });
}

void run(Device& device, const UserKernel& kernel, const ShaderArguments& arguments) {
  const gpu::Capabilities& can = device.capabilities();
  check_grid(arguments, std::min(can.threads, kMaxGroupSize));
  const std::vector<Binding> bindings = bind(kernel, arguments);
  check_writes(bindings);

  Launch launch(device, kShader);
  launch.label(kernel.name).define(gpu::kIsUserCode, 1).allow_complex();
  launch.compute_in(first_dtype(kernel, arguments)).add_source(kernel.glsl);
  if (arguments.group_size) launch.threads(*arguments.group_size);
  if (kernel.uses_subgroups && launch.threads() % std::max<int64_t>(can.subgroup_size, 1) == 0) {
    launch.use_subgroups();
  }
  std::list<std::pair<const Binding*, Scratch>> copies;
  for (const Binding& binding : bindings) {
    const Parameter& parameter = *binding.parameter;
    if (!parameter.is_tensor()) {
      add_scalar(launch, parameter, binding.number);
    } else if (needs_copy(binding, bindings)) {
      copies.emplace_back(&binding, Scratch(device, bound_dtype(binding), binding.view.sizes));
      add_tensor(launch, parameter, copies.back().second.view(), kernel.uses_sizes);
    } else {
      add_tensor(launch, parameter, binding.view, kernel.uses_sizes);
    }
  }
  launch.set_index(kThreadCount, arguments.threads);
  const int64_t groups = divide_up(arguments.threads, launch.threads());
  compile(device, kernel, launch, groups);
  if (groups == 0) return;

  for (const auto& [binding, scratch] : copies) copy(device, binding->view, scratch.view());
  launch.run_groups(groups);
  for (const auto& [binding, scratch] : copies) {
    if (binding->parameter->is_written()) copy(device, scratch.view(), binding->view);
  }
}

// What run() declares through its Launch.
void check(const UserKernel& kernel, const ShaderArguments& arguments) {
  // In the order of Parameter::Type.
  constexpr std::array kKinds{Kind::kRead,  Kind::kWrite, Kind::kUpdate, Kind::kAtomic,
                              Kind::kInt,   Kind::kInt,   Kind::kInt,    Kind::kUInt64,
                              Kind::kIndex, Kind::kFloat, Kind::kValue};
  constexpr int64_t kUsualGroupSize = 256;
  constexpr int64_t kUsualSubgroupSize = 32;
  check_grid(arguments, kMaxGroupSize);
  std::vector<gpu::Declaration> declarations;
  const auto declare = [&](gpu::Name name, Kind kind, auto detail) {
    declarations.push_back({name.text(), static_cast<int64_t>(detail), kind, false, false});
  };
  declare("T", Kind::kComputeType, first_dtype(kernel, arguments));
  declare(kernel.glsl, Kind::kSource, 0);
  declare(kThreadCount, Kind::kIndex, 0);
  for (const Binding& binding : bind(kernel, arguments)) {
    const Parameter& parameter = *binding.parameter;
    const Kind kind = kKinds[static_cast<size_t>(parameter.type)];
    if (!parameter.is_tensor()) {
      declare(parameter.field, kind, 0);
      continue;
    }
    declare(parameter.field, kind, bound_dtype(binding));
    declare(parameter.numel_field, Kind::kIndex, 0);
    declare(parameter.sizes_field, Kind::kIndex, binding.view.rank());
  }
  const gpu::VariantOptions options{
      .shader = kShader.text(),
      .threads = arguments.group_size.value_or(kUsualGroupSize),
      .subgroup_size = kernel.uses_subgroups ? kUsualSubgroupSize : 0};
  with_user_lines(kernel, [&] { gpu::check_compiles({options, declarations}); });
}

// Such as "kernel scale<float16>", since an error may be for only one dtype.
std::string subject_of(const UserKernel& kernel, const ShaderArguments& arguments) {
  return concat("kernel ", kernel.name.text(), '<', name_of(first_dtype(kernel, arguments)), '>');
}

}  // namespace

void run_user_kernel(Device& device, const UserKernel& kernel, const ShaderArguments& arguments) {
  naming_errors([&] { return subject_of(kernel, arguments); },
                [&] { run(device, kernel, arguments); });
}

void check_user_kernel(const UserKernel& kernel, const ShaderArguments& arguments) {
  naming_errors([&] { return subject_of(kernel, arguments); }, [&] { check(kernel, arguments); });
}

}  // namespace pumice::ops
