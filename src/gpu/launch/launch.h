// Launches a kernel. What is bound here is declared to the shader by its preamble, and to the
// stream as a hazard, so neither can disagree with the host.
#pragma once

#include <array>
#include <cstring>
#include <optional>
#include <span>

#include "gpu/base/arithmetic.h"
#include "gpu/device/device.h"
#include "gpu/launch/argument_table.h"
#include "gpu/launch/variant.h"

namespace pumice::gpu {

// Typed memory, from the first element that a shader may touch to the last.
struct Array {
  Range range;
  DType dtype;
};

class Launch {
 public:
  using Numbers = std::span<const int64_t>;
  enum class Use : uint8_t { kRead, kWrite, kUpdate };

  // `shader` is a path under src/, such as "ops/image/pooling/pool_tiled.comp".
  Launch(Device& device, Name shader);

  // The name in the shader log, where the file's own is not enough.
  Launch& label(Name name);

  // Compile-time settings. Each combination is compiled once, so none may depend on a size.

  Launch& define(Name name, int64_t value);        // #define name 3
  Launch& define_list(Name name, Numbers values);  // #define name 3, 2
  Launch& define_text(Name name, Name text);       // #define name text
  Launch& compute_in(DType dtype);                 // T is what `dtype` is computed as
  Launch& threads(int64_t count);                  // THREADS; 256 where the device allows

  // SUBGROUP_SIZE, or 0 on a device without subgroups. `lanes` comes from a Budget; the default is
  // the device's usual size.
  Launch& use_subgroups(int64_t lanes = 0);

  // Says that the shader is written for complex numbers, which GLSL would otherwise multiply as
  // vectors. Before this, a complex dtype throws Unsupported.
  Launch& allow_complex();

  // For a dtype that the shader converts to, and that no buffer has.
  void require(DType dtype) const;

  // GLSL that comes between the accessors and the shader.
  Launch& add_source(Name text);

  // Buffers, for load(name, i) and store(name, i, x). See glsl/accessors.glsl.

  Launch& read(Name name, const Array& array);
  Launch& write(Name name, const Array& array);
  Launch& update(Name name, const Array& array);  // both

  // Promises that the shader touches the buffer bound last only by load and load_vector, or only by
  // store and store_vector. A graph may then put elementwise code in that buffer's place.
  Launch& allow_fusion();

  // For atomic_add(name, i, x) and ATOMIC_UPDATE. The dtype has 4 or 8 bytes: narrower ones are
  // summed in wide scratch, which also rounds them only once.
  Launch& atomic(Name name, const Array& array);

  // Lets the shader refuse its data with report(value, limit). The next synchronisation throws
  // `message`, after the operator's name and with "{value}" and "{limit}" filled in.
  Launch& may_report(Name message);

  // The same for check_index() and wrap_index() of glsl/checks.glsl.
  Launch& checks_indices() { return may_report("index {value} is out of bounds for size {limit}"); }

  // Run-time arguments, as args.name.

  Launch& set_int(Name name, int64_t value);       // int
  Launch& set_ints(Name name, Numbers values);     // int[]
  Launch& set_uint64(Name name, uint64_t value);   // uint64_t
  Launch& set_float(Name name, float value);       // float
  Launch& set_value(Name name, Scalar value);      // T; call compute_in first
  Launch& set_index(Name name, int64_t value);     // index_t: 32 bits, or 64 for large arrays
  Launch& set_indices(Name name, Numbers values);  // index_t[]
  Launch& set_divisor(Name name, int64_t value);   // Divisor: an index_t that divides quickly
  Launch& set_divisors(Name name, Numbers values);
  Launch& set_philox(uint64_t seed, uint64_t offset);  // uint64_t philox_seed and philox_offset

  // A table, for more arrays than can be bound singly, as the _foreach_ operators need. The shader
  // picks a row; see glsl/argument_table.glsl. A column has an entry for each row, or one for all.
  // The number of rows is no part of the variant.

  Launch& table_rows(size_t count);                                        // before any column
  Launch& bind_column(Name name, Use use, std::span<const Array> column);  // of one dtype
  Launch& set_index_column(Name name, Numbers column);                     // index_cell(name)
  Launch& set_value_column(Name name, std::span<const Scalar> column);     // value_cell(name)

  // Arithmetic beyond a few operations an element, which counts towards a submit's length.
  Launch& arithmetic(int64_t operations);

  int64_t threads() const { return options_.threads; }

  // Compiles the kernel that so many workgroups would run, and returns what it needs of the device.
  Resources resources(int64_t groups);

  // The same, but it only starts the compiler, and returns nothing until that has finished.
  std::optional<Resources> resources_if_compiled(int64_t groups);

  // Queues workgroups numbered by group_index(). Does nothing for a count of 0. A new kernel is
  // compiled on another thread, so a later wait may be what throws its error.
  void run_groups(int64_t count);

  // Queues at least `count` threads, numbered by thread_index().
  void run_threads(int64_t count);

 private:
  friend class CapturedLaunch;

  static constexpr size_t kMaxDeclarations = 128;
  static constexpr size_t kMaxValues = 320;
  static constexpr size_t kMaxBuffers = 16;

  // The arguments that change from one replay of a tape to the next, besides addresses.
  static constexpr char kPhiloxSeedName[] = "philox_seed";
  static constexpr char kPhiloxOffsetName[] = "philox_offset";

  // Laid out as the block that preamble.cpp declares.
  class PackedArguments {
   public:
    // Returns the field's position.
    template <class Field>
    size_t add(Field field) {
      const size_t position = round_up(size_, alignof(Field));
      std::memcpy(bytes_.data() + position, &field, sizeof field);
      size_ = position + sizeof field;
      return position;
    }

    std::span<const std::byte> bytes() const { return std::span(bytes_).first(size_); }

   private:
    std::array<std::byte, 16 * (kMaxValues + kMaxBuffers + 1)> bytes_;
    size_t size_ = 0;
  };

  Launch& declare(Name name, Declaration::Kind kind, int64_t detail, bool is_column = false);
  Launch& add_value(uint64_t bits);
  Launch& add_buffer(Name name, Declaration::Kind kind, const Array& array);
  Launch& add_numbers(Name name, Declaration::Kind kind, Numbers values, bool is_array);
  template <class Entry, class AddCell>
  void add_column(std::span<const Entry> column, AddCell add_cell);
  uint64_t note_array(const Array& array);
  KernelCache::Entry look_up(int64_t groups);
  void compile_now(const Kernel& kernel) const;
  const Kernel& compiled_kernel(int64_t groups);
  const Kernel& started_kernel(int64_t groups);
  bool may_fault() const;

  // The accesses of the buffers that are bound singly, and then those of the table.
  std::vector<Access> accesses() const;

  // Packs all but the table. Leaves in `positions` where each 8-byte declaration lies.
  void pack(PackedArguments& packed, const Kernel& kernel, size_t* positions) const;

  Device& device_;
  VariantOptions options_;
  DType compute_type_ = DType::kFloat32;
  bool allows_complex_ = false;
  int64_t largest_extent_ = 0;
  int64_t work_ = 0;
  size_t declaration_count_ = 0;
  size_t value_count_ = 0;
  size_t buffer_count_ = 0;
  std::array<Declaration, kMaxDeclarations> declarations_;
  std::array<uint64_t, kMaxValues> values_;
  std::array<Access, kMaxBuffers> accesses_;
  ArgumentTable table_;
};

}  // namespace pumice::gpu
