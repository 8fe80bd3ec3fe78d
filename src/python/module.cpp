// pumice._C: the runtime's queries, for the Python package. No tensor crosses here; importing the
// module loads the adapter, which registers the device.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "aten/core/autograd_engine.h"
#include "aten/core/captured_graph.h"
#include "aten/core/devices.h"
#include "aten/core/generator_state.h"
#include "aten/core/profiler.h"
#include "aten/core/programs.h"
#include "aten/launch/visible_devices.h"
#include "gpu/base/process.h"
#include "gpu/device/tier_verdict.h"
#include "graph/ir/arguments.h"
#include "graph/ir/limits.h"
#include "graph/ir/operator.h"
#include "graph/operators/user_shader.h"
#include "graph/serialization/archive.h"
#include "graph/serialization/dtype_numbers.h"
#include "graph/serialization/traced.h"
#include "ops/self_test/peaks.h"
#include "ops/user_shader/library.h"
#include "pumice/libtorch.h"
#include "python/signals.h"
#include "system/paths.h"

namespace pumice {
namespace {

namespace py = pybind11;

using WithoutGil = py::call_guard<py::gil_scoped_release>;

py::dict describe(const gpu::DeviceInfo& info) {
  using py::literals::operator""_a;
  const gpu::Capabilities& can = info.capabilities;
  py::dict tiers;
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBFloat16}) {
    tiers[name_of(dtype)] = name_of(can.matrix_tier(dtype));
  }
  return py::dict("name"_a = info.name, "kind"_a = name_of(info.kind), "driver"_a = info.driver,
                  "vulkan_version"_a = info.vulkan_version, "total_memory"_a = can.memory_bytes,
                  "multi_processor_count"_a = can.compute_units, "warp_size"_a = can.subgroup_size,
                  "shared_memory_per_block"_a = can.shared_bytes, "float64"_a = can.float64,
                  "matrix_tiers"_a = tiers, "limits"_a = can.as_limits(),
                  "unusable_because"_a = info.unusable_because);
}

py::list devices() {
  py::list described;
  for (const gpu::DeviceInfo& info : gpu::device_list().devices) described.append(describe(info));
  return described;
}

gpu::Stream& stream_of(int index) { return gpu::Device::get(index).stream(); }

gpu::Allocator& memory_of(int index) { return aten::device_at(index).memory(); }

std::pair<double, double> measure_peaks(int index, int64_t array_bytes) {
  gpu::Device& device = gpu::Device::get(index);
  return {ops::measure_bandwidth(device, array_bytes), ops::measure_arithmetic_rate(device)};
}

// Whether each fast tier that the driver offers has passed its check.
std::map<std::string, bool> check_tiers(int index) {
  gpu::Device& device = gpu::Device::get(index);
  std::map<std::string, bool> verdicts;
  for (const gpu::TierFeature& feature : gpu::kTiers) {
    if (gpu::device_list().devices[index].capabilities.*feature.member)
      verdicts[feature.name] = device.has(feature.tier);
  }
  return verdicts;
}

// Why each tier that works has been dropped for being slower.
std::map<std::string, std::string> slower_tiers(int index) {
  std::map<std::string, std::string> reasons;
  for (const gpu::TierFeature& feature : gpu::kTiers) {
    const std::optional<gpu::TierVerdict> verdict =
        gpu::find_verdict(gpu::Device::get(index).autotune_cache(), feature.tier);
    if (verdict && verdict->kind == gpu::TierVerdict::Kind::kSlower) {
      reasons[feature.name] = verdict->reason;
    }
  }
  return reasons;
}

std::vector<std::tuple<std::string, double, double>> close_log(int index, size_t opened_at) {
  std::vector<std::tuple<std::string, double, double>> entries;
  for (const gpu::LogEntry& entry : stream_of(index).close_log(opened_at)) {
    entries.emplace_back(entry.name, entry.start_microseconds, entry.microseconds);
  }
  return entries;
}

// What the descriptor says against the one call of a traced graph.
std::optional<graph::Objection> find_objection(std::string_view traced_graph) {
  const graph::Graph graph = graph::read_traced_graph(traced_graph);
  const graph::Node& node = graph.nodes.at(0);
  return node.op->find_objection(graph::Arguments(graph, node, {}));
}

// Each kernel's name, with the type and the name of each parameter.
py::list shader_kernels(std::string_view source) {
  py::list kernels;
  for (const ops::UserKernel& kernel : ops::user_kernels(source)) {
    py::list parameters;
    for (const ops::Parameter& parameter : kernel.parameters) {
      parameters.append(py::make_tuple(parameter.spelling(), parameter.name));
    }
    kernels.append(py::make_tuple(kernel.name.text(), parameters));
  }
  return kernels;
}

void add_graph_engine(py::module_& module) {
  using graph::Operator;
  py::class_<Operator>(module, "Operator")
      .def_readonly("since", &Operator::since)
      .def_readonly("is_only_exported", &Operator::is_only_exported)
      .def_readonly("takes_complex", &Operator::takes_complex)
      .def_readonly("mutates", &Operator::mutates)
      .def_readonly("is_view", &Operator::is_view)
      .def_readonly("changes_part", &Operator::changes_part)
      .def_readonly("keep_whole", &Operator::keep_whole)
      .def_property_readonly("may_object",
                             [](const Operator& op) { return op.find_objection != nullptr; });
  py::class_<graph::Objection>(module, "Objection")
      .def_readonly("reason", &graph::Objection::reason)
      .def_readonly("decomposes", &graph::Objection::decomposes);
  module.def("graph_operators", [] { return graph::operators().all(); });
  module.def("find_objection", find_objection);
  module.def("add_program", aten::add_program, WithoutGil());
  module.def("remove_program", aten::remove_program);
  aten::set_interpreter_lock([](const std::function<void()>& work) {
    const py::gil_scoped_acquire gil;
    work();
  });
  module.def("check_archive", [](const std::string& path) {
    const graph::Archive archive(graph::Source::of_file(system::path_of(path)));
    graph::check_user_shaders(archive.graph());
  });
  py::dict dtype_numbers;
  for (const auto& [dtype, number] : graph::kDTypeNumbers) dtype_numbers[name_of(dtype)] = number;
  module.attr("DTYPE_NUMBERS") = dtype_numbers;
  module.attr("MAX_RANK") = graph::kMaxRank;
  module.attr("OPERATOR_SET") = graph::kOperatorSet;
}

void add_stream_capture(py::module_& module) {
  using aten::CapturedGraph;
  py::class_<CapturedGraph>(module, "CapturedGraph")
      .def(py::init())
      .def("begin", &CapturedGraph::begin)
      .def("end", &CapturedGraph::end)
      .def("replay", &CapturedGraph::replay)
      .def("reset", &CapturedGraph::reset)
      .def("pool", &CapturedGraph::pool)
      .def("dump", &CapturedGraph::dump);
  module.def("new_pool_id", aten::new_pool_id);
  module.def("is_capturing", aten::is_capturing);
}

}  // namespace

PYBIND11_MODULE(_C, module) {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const Unsupported& error) {
      py::set_error(PyExc_NotImplementedError, error.what());
    } catch (const OutOfMemory& error) {
      py::set_error(py::module_::import("torch").attr("OutOfMemoryError"), error.what());
    }
  });
  follow_interrupts_and_exit();
  module.def("devices", devices);
  module.def("problem", [] { return gpu::device_list().problem; });
  module.def("device_count", libtorch::device_count, WithoutGil());
  module.def("check_device", gpu::Device::check_index, WithoutGil());
  module.def("current_device", aten::current_device_index);
  module.def("set_device", aten::set_current_device_index);
  module.def("is_open", [](int index) { return gpu::Device::get_if_open(index) != nullptr; });
  module.def("is_forked_child", gpu::is_forked_child);
  module.def("synchronize", [](int index) { stream_of(index).synchronize(); }, WithoutGil());
  module.def("check_tiers", check_tiers, WithoutGil());
  module.def("slower_tiers", slower_tiers, WithoutGil());
  module.def("measure_peaks", measure_peaks, WithoutGil());
  module.def("memory_fraction", [](int index) { return memory_of(index).fraction(); });
  module.def("set_memory_fraction",
             [](int index, double fraction) { memory_of(index).set_fraction(fraction); });
  module.def("fallbacks", libtorch::fallbacks);
  module.def("compiled_kernels", [](int index) { return aten::device_at(index).kernels().size(); });
  module.def("open_log", [](int index) { return stream_of(index).open_log(); }, WithoutGil());
  module.def("close_log", close_log, WithoutGil());
  module.def("start_timing_operators", aten::start_timing_operators, WithoutGil());
  module.def("stop_timing_operators", aten::stop_timing_operators, WithoutGil());
  module.def("own_backward_faults", aten::own_backward_faults);
  module.def("has_autograd_counted_devices", aten::has_autograd_counted_devices);
  module.def("follow_cuda_visible_devices", aten::follow_cuda_visible_devices);
  module.def("rng_state", [](int index) {
    const aten::PhiloxState state = aten::default_generator_state(index);
    return std::pair(state.seed, state.offset);
  });
  module.def("set_rng_state", [](int index, uint64_t seed, uint64_t offset) {
    aten::set_default_generator_state(index, {seed, offset});
  });
  module.def("shader_kernels", shader_kernels);
  add_graph_engine(module);
  add_stream_capture(module);
  module.attr("MAX_DEVICES") = gpu::Device::kMaxDevices;
}

}  // namespace pumice
