#include "gpu/launch/launch.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "gpu/base/error.h"
#include "gpu/base/process.h"
#include "gpu/base/settings.h"
#include "gpu/compiler/preamble.h"
#include "gpu/launch/graph_capture.h"
#include "gpu/stream/compile_queue.h"
#include "gpu/stream/operator_scope.h"
#include "gpu/stream/stream_capture.h"

namespace pumice::gpu {
namespace {

using Kind = Declaration::Kind;

constexpr int64_t kDefaultThreads = 256;
constexpr int64_t kRoomForCode = 64 * kMiB;
constexpr int64_t kOperationsPerByte = 32;  // of a GPU without matrix units

// See quotient() in glsl/prelude.glsl.
struct NarrowDivisor {
  uint32_t value;
  uint32_t multiplier;
  uint32_t shift;
};

struct alignas(16) Complex128 {
  uint64_t real;
  uint64_t imaginary;
};

NarrowDivisor narrow_divisor(uint64_t value) {
  const auto shift = static_cast<uint32_t>(std::bit_width(value - 1));
  const uint64_t multiplier = (((uint64_t{1} << shift) - value) << 32) / value + 1;
  return {static_cast<uint32_t>(value), static_cast<uint32_t>(multiplier), shift};
}

// Whether no memory is both read and written, nor written through two buffers. Arrays of a table
// are not compared: in place, they are bound for update.
bool are_disjoint(std::span<const Declaration> declarations, std::span<const Access> accesses) {
  if (std::ranges::find(declarations, Kind::kUpdate, &Declaration::kind) != declarations.end()) {
    return false;
  }
  for (const Access& a : accesses) {
    if (!a.writes) continue;
    for (const Access& b : accesses) {
      if (&a != &b && a.range.overlaps(b.range)) return false;
    }
  }
  return true;
}

}  // namespace

Launch::Launch(Device& device, Name shader)
    : device_(device),
      options_{.shader = shader.text(),
               .threads = std::min(kDefaultThreads, device.capabilities().threads)} {}

Launch& Launch::label(Name name) {
  options_.label = name.text();
  return *this;
}

Launch& Launch::threads(int64_t count) {
  options_.threads = count;
  return *this;
}

Launch& Launch::use_subgroups(int64_t lanes) {
  if (lanes == 0) lanes = device_.capabilities().subgroup_size;
  options_.subgroup_size = device_.has(Tier::kSubgroups) ? lanes : 0;
  return *this;
}

Launch& Launch::arithmetic(int64_t operations) {
  work_ += operations / kOperationsPerByte;
  return *this;
}

Launch& Launch::declare(Name name, Kind kind, int64_t detail, bool is_column) {
  if (declaration_count_ == kMaxDeclarations)
    fail<Unsupported>(options_.shader, " has too many arguments");
  declarations_[declaration_count_++] = {name.text(), detail, kind, false, is_column};
  return *this;
}

Launch& Launch::add_value(uint64_t bits) {
  if (value_count_ == kMaxValues) fail<Unsupported>(options_.shader, " has too many arguments");
  values_[value_count_++] = bits;
  return *this;
}

Launch& Launch::allow_complex() {
  allows_complex_ = true;
  return *this;
}

void Launch::require(DType dtype) const {
  if (is_complex(dtype) && !allows_complex_) {
    fail<Unsupported>(options_.shader, " does not take ", name_of(dtype));
  }
  device_.require(dtype);
}

Launch& Launch::define(Name name, int64_t value) { return declare(name, Kind::kConstant, value); }

Launch& Launch::define_list(Name name, Numbers values) {
  for (const int64_t value : values) declare(name, Kind::kListItem, value);
  return *this;
}

Launch& Launch::define_text(Name name, Name text) {
  return declare(name, Kind::kText, reinterpret_cast<intptr_t>(text.text()));
}

Launch& Launch::add_source(Name text) { return declare(text, Kind::kSource, 0); }

Launch& Launch::compute_in(DType dtype) {
  require(dtype);
  compute_type_ = computed_as(dtype);
  return declare("T", Kind::kComputeType, static_cast<int64_t>(dtype));
}

// Counts the array towards the index width and the submit's length, and returns its address. A slot
// gets one only at a replay.
uint64_t Launch::note_array(const Array& array) {
  largest_extent_ = std::max(largest_extent_, array.range.bytes);
  work_ += array.range.bytes;
  return array.range.begin.is_slot() ? 0 : device_.address_of(array.range);
}

Launch& Launch::add_buffer(Name name, Kind kind, const Array& array) {
  require(array.dtype);
  if (buffer_count_ == kMaxBuffers) fail<Unsupported>(options_.shader, " has too many buffers");
  const uint64_t address = note_array(array);
  accesses_[buffer_count_++] = {array.range, kind != Kind::kRead};
  return declare(name, kind, static_cast<int64_t>(array.dtype)).add_value(address);
}

Launch& Launch::read(Name name, const Array& array) { return add_buffer(name, Kind::kRead, array); }

Launch& Launch::write(Name name, const Array& array) {
  return add_buffer(name, Kind::kWrite, array);
}

Launch& Launch::update(Name name, const Array& array) {
  return add_buffer(name, Kind::kUpdate, array);
}

Launch& Launch::allow_fusion() {
  if (declaration_count_ == 0 || !declarations_[declaration_count_ - 1].is_buffer()) {
    fail("allow_fusion() must follow a buffer of ", options_.shader);
  }
  declarations_[declaration_count_ - 1].allows_fusion = true;
  return *this;
}

Launch& Launch::atomic(Name name, const Array& array) {
  const int64_t bytes = bytes_of(array.dtype);
  if (is_complex(array.dtype)) fail<Unsupported>("complex numbers have no atomics");
  if (bytes < 4) fail("'", name.text(), "' of ", options_.shader, " is too narrow for atomics");
  if (bytes == 8 && !device_.capabilities().int64_atomics) {
    fail<Unsupported>(device_.info().name, " has no 64-bit atomics");
  }
  if (array.dtype == DType::kFloat32) device_.settle(Tier::kFloatAtomics);
  return add_buffer(name, Kind::kAtomic, array);
}

Launch& Launch::may_report(Name message) {
  FaultLog& faults = device_.stream().faults();
  const char* name = OperatorScope::current();
  return define(kReports, 1)
      .set_int("report_site",
               faults.site_for(name != nullptr ? name : options_.shader, message.text()));
}

Launch& Launch::add_numbers(Name name, Kind kind, Numbers values, bool is_array) {
  if (values.empty()) fail("'", name.text(), "' of ", options_.shader, " is an empty array");
  for (int64_t value : values) {
    if (kind != Kind::kInt) {
      largest_extent_ = std::max(largest_extent_, value);
    } else if (!std::in_range<int32_t>(value)) {
      fail<Unsupported>("'", name.text(), "' of ", options_.shader, " is too large: ", value);
    }
    // An empty dimension is never divided by, but must not trap here.
    if (kind == Kind::kDivisor) value = std::max<int64_t>(value, 1);
    add_value(value);
  }
  return declare(name, kind, is_array ? std::ssize(values) : 0);
}

Launch& Launch::set_int(Name name, int64_t value) {
  return add_numbers(name, Kind::kInt, {&value, 1}, false);
}

Launch& Launch::set_ints(Name name, Numbers values) {
  return add_numbers(name, Kind::kInt, values, true);
}

Launch& Launch::set_index(Name name, int64_t value) {
  return add_numbers(name, Kind::kIndex, {&value, 1}, false);
}

Launch& Launch::set_indices(Name name, Numbers values) {
  return add_numbers(name, Kind::kIndex, values, true);
}

Launch& Launch::set_divisor(Name name, int64_t value) {
  return add_numbers(name, Kind::kDivisor, {&value, 1}, false);
}

Launch& Launch::set_divisors(Name name, Numbers values) {
  return add_numbers(name, Kind::kDivisor, values, true);
}

Launch& Launch::set_uint64(Name name, uint64_t value) {
  return declare(name, Kind::kUInt64, 0).add_value(value);
}

Launch& Launch::set_philox(uint64_t seed, uint64_t offset) {
  // An eager backward pass may have to draw again what a replayed forward pass drew.
  const std::shared_ptr<PhiloxSource> source = PhiloxSource::find(seed);
  if (source && !StreamCapture::of(device_.stream())) {
    const PhiloxSource::State state = source->state();
    return set_philox(state.seed, state.offset + offset);
  }
  return set_uint64(kPhiloxSeedName, seed).set_uint64(kPhiloxOffsetName, offset);
}

Launch& Launch::set_float(Name name, float value) {
  return declare(name, Kind::kFloat, 0).add_value(std::bit_cast<uint32_t>(value));
}

Launch& Launch::set_value(Name name, Scalar value) {
  declare(name, Kind::kValue, 0);
  if (compute_type_ != DType::kComplex128) return add_value(bits_as(compute_type_, value));
  return add_value(std::bit_cast<uint64_t>(value.real()))
      .add_value(std::bit_cast<uint64_t>(value.imaginary()));
}

Launch& Launch::table_rows(size_t count) {
  if (count == 0 || count > ArgumentTable::kMaxRows) {
    fail("the table of ", options_.shader, " cannot have ", count, " rows");
  }
  table_ = ArgumentTable(count);
  return set_int("table_rows", static_cast<int64_t>(count));
}

template <class Entry, class AddCell>
void Launch::add_column(std::span<const Entry> column, AddCell add_cell) {
  const size_t rows = table_.rows();
  if (rows == 0 || (column.size() != rows && column.size() != 1)) {
    fail("a column of ", options_.shader, " has ", column.size(), " rows instead of ", rows);
  }
  for (size_t row = 0; row < rows; ++row) add_cell(column[column.size() == 1 ? 0 : row]);
}

Launch& Launch::bind_column(Name name, Use use, std::span<const Array> column) {
  add_column(column, [&](const Array& array) {
    if (array.dtype != column[0].dtype) fail("'", name.text(), "' mixes dtypes");
    table_.add_address(note_array(array), {array.range, use != Use::kRead});
  });
  if (settings().check) {
    add_column(column, [&](const Array& array) { table_.add_cell(array.range.bytes); });
  }
  require(column[0].dtype);
  const Kind kind = use == Use::kRead    ? Kind::kRead
                    : use == Use::kWrite ? Kind::kWrite
                                         : Kind::kUpdate;
  return declare(name, kind, static_cast<int64_t>(column[0].dtype), /*is_column=*/true);
}

Launch& Launch::set_index_column(Name name, Numbers column) {
  add_column(column, [&](int64_t index) {
    largest_extent_ = std::max(largest_extent_, index);
    table_.add_cell(index);
  });
  return declare(name, Kind::kIndex, 0, /*is_column=*/true);
}

Launch& Launch::set_value_column(Name name, std::span<const Scalar> column) {
  if (compute_type_ == DType::kComplex128) fail<Unsupported>("a table's cell has only 8 bytes");
  add_column(column, [&](Scalar value) { table_.add_cell(bits_as(compute_type_, value)); });
  return declare(name, Kind::kValue, 0, /*is_column=*/true);
}

std::vector<Access> Launch::accesses() const {
  std::vector<Access> all(accesses_.begin(), accesses_.begin() + buffer_count_);
  all.insert(all.end(), table_.accesses().begin(), table_.accesses().end());
  return all;
}

bool Launch::may_fault() const {
  return has_fault_record(std::span(declarations_).first(declaration_count_), settings().check);
}

void Launch::pack(PackedArguments& packed, const Kernel& kernel, size_t* positions) const {
  const bool is_checked = settings().check;
  const uint64_t* value = values_.data();
  const Access* access = accesses_.data();
  bool spills = false;
  if (may_fault()) packed.add(uint64_t{0});  // for the stream to fill in
  if (is_checked) packed.add(kernel.first_fault_site);
  for (const Declaration& declaration : std::span(declarations_).first(declaration_count_)) {
    size_t& position = *positions++ = 0;
    if (declaration.is_column) continue;
    if (declaration.is_buffer()) {
      position = packed.add(*value++);
      if (is_checked) packed.add((access++)->range.bytes);
    }
    if (!declaration.is_argument()) continue;
    if (declaration.kind == Kind::kValue && compute_type_ == DType::kComplex128) {
      // Push constants would misalign it by their header, so the block is made too long for them.
      if (!std::exchange(spills, true)) packed.add(std::array<uint64_t, kMaxPushBytes / 8>{});
      packed.add(Complex128{value[0], value[1]});
      value += 2;
      continue;
    }
    const bool is_indexing = declaration.kind == Kind::kIndex || declaration.kind == Kind::kDivisor;
    const bool is_wide = declaration.kind == Kind::kUInt64 ||
                         (is_indexing && options_.wide_index) ||
                         (declaration.kind == Kind::kValue && bytes_of(compute_type_) == 8);
    for (int64_t i = 0; i < std::max<int64_t>(declaration.detail, 1); ++i, ++value) {
      if (is_wide) {
        position = packed.add(*value);
      } else if (declaration.kind == Kind::kDivisor) {
        packed.add(narrow_divisor(*value));
      } else {
        packed.add(static_cast<uint32_t>(*value));
      }
    }
  }
}

KernelCache::Entry Launch::look_up(int64_t groups) {
  const int64_t extent = std::max(largest_extent_, groups * options_.threads);
  options_.wide_index = extent >= device_.capabilities().narrow_bytes;
  // This constant is kept past the others, so that more can still be bound.
  size_t count = declaration_count_;
  if (count < kMaxDeclarations && are_disjoint(std::span(declarations_).first(count),
                                               std::span(accesses_).first(buffer_count_))) {
    declarations_[count++] = {"DISJOINT_BUFFERS", 1, Kind::kConstant, false, false};
  }
  const Variant variant{options_, std::span(declarations_).first(count)};
  refuse_forked_child();
  return device_.kernels().get(variant);
}

void Launch::compile_now(const Kernel& kernel) const {
  try {
    kernel.compilation->finish();
  } catch (const OutOfMemory&) {
    // The driver needs room for the code, and empty blocks may be what fills the device.
    device_.memory().release_cache();
    kernel.compilation->finish();
  }
}

const Kernel& Launch::compiled_kernel(int64_t groups) {
  const Kernel& kernel = look_up(groups).kernel;
  compile_now(kernel);
  return kernel;
}

const Kernel& Launch::started_kernel(int64_t groups) {
  const auto [kernel, is_new] = look_up(groups);
  // Only this thread can make room, because releasing the cache waits for the stream.
  if (kernel.compilation->has_failed() ||
      (is_new && device_.memory().free_bytes() < kRoomForCode)) {
    compile_now(kernel);
  } else if (is_new) {
    device_.stream().compile_ahead(*kernel.compilation);
  }
  return kernel;
}

std::optional<Resources> Launch::resources_if_compiled(int64_t groups) {
  const Kernel& kernel = started_kernel(groups);
  return kernel.compilation->has_succeeded() ? std::optional(kernel.resources()) : std::nullopt;
}

Resources Launch::resources(int64_t groups) { return compiled_kernel(groups).resources(); }

void Launch::run_groups(int64_t count) {
  if (count == 0) return;
  if (GraphCapture* capture = GraphCapture::current()) return capture->add(*this, count);
  const Kernel& kernel = started_kernel(count);
  Compilation* unfinished =
      kernel.compilation->has_succeeded() ? nullptr : kernel.compilation.get();
  PackedArguments packed;
  std::array<size_t, kMaxDeclarations> positions;
  pack(packed, kernel, positions.data());
  const auto dispatch = [&](std::span<const std::byte> arguments, std::span<const Access> touched) {
    const Stream::Grid grid{.pipeline = kernel.pipeline.get(),
                            .name = kernel.name.c_str(),
                            .groups = count,
                            .work = work_,
                            .arguments = arguments,
                            .accesses = touched,
                            .may_fault = may_fault(),
                            .unfinished = unfinished};
    const std::shared_ptr<StreamCapture> capture = StreamCapture::of(device_.stream());
    if (!capture) return device_.stream().dispatch(grid);
    const std::span declared = std::span(declarations_).first(declaration_count_);
    const size_t seed =
        std::ranges::find(declared, &kPhiloxSeedName[0], &Declaration::name) - declared.begin();
    if (seed == declared.size()) return capture->add(grid, std::nullopt);
    capture->add(grid, {{positions[seed], positions[seed + 1]}});
  };
  // Only a launch with a table allocates.
  if (table_.rows() > 0) return dispatch(table_.pack_after(packed.bytes()), accesses());
  dispatch(packed.bytes(), std::span(accesses_).first(buffer_count_));
}

void Launch::run_threads(int64_t count) { run_groups(divide_up(count, options_.threads)); }

}  // namespace pumice::gpu
