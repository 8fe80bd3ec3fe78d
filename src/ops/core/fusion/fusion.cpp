#include "ops/core/fusion/fusion.h"

#include "gpu/base/arithmetic.h"
#include "gpu/device/budget.h"
#include "ops/core/fusion/chain_source.h"
#include "ops/core/row_mapping/rows.h"

namespace pumice::ops {
namespace {

using gpu::Name;
using Kind = Chain::Step::Kind;

// What any chain declares besides its views and numbers: its sizes, its source and its dtypes.
constexpr size_t kSharedDeclarations = 16;

constexpr int64_t kMaxRowThreads = 512;
constexpr int64_t kSpareRegisters = 32;

bool is_plain_copy(const Chain& chain) {
  return chain.stores().size() == 1 && chain.stores()[0].is_plain() && chain.steps().size() == 1 &&
         chain.steps()[0].kind == Kind::kLoad;
}

// Such as "add+relu".
std::string name_of(const Chain& chain) {
  constexpr int kMaxNames = 6;
  std::string name;
  int count = 0;
  for (const Chain::Step& step : chain.steps()) {
    if (step.kind != Kind::kOperator) continue;
    if (++count > kMaxNames) return name + "+...";
    name += concat(count > 1 ? "+" : "", step.op->name.text());
  }
  return count > 0 ? name : "copy";
}

std::string label_of(const Chain& chain) {
  return concat(chain.find_row_sum() != nullptr ? "rows:" : "", name_of(chain),
                chain.scatters() ? "+scatter" : "");
}

void replace_buffer(gpu::CapturedLaunch& launch, size_t access, const Chain& chain,
                    const View& leader, ChainRole role, const std::optional<View>& twin = {}) {
  const std::string buffer = launch.buffer(access).name;
  launch.replace_with_code(access);
  const ChainSource source = bind_chain(
      launch, chain, {role, leader, concat("fused_", buffer), launch.compute_type(), twin});
  launch.add_source(Name::interned(
      concat(source.text, "#define ", buffer, "_IS_FUSED\n#define BUFFER ", buffer,
             "\n#define BUFFER_IS_WRITTEN ", role == ChainRole::kEpilogue, "\n#define CHAIN_WIDTH ",
             source.vector_width, "\n#include \"ops/core/fusion/accessors.glsl\"\n")));
}

void run_by_rows(Device& device, const Chain& chain, int64_t length) {
  // The narrowest float that it moves decides how many elements a thread takes at once.
  View leader = chain.leader();
  for (const Chain::Step& step : chain.steps()) {
    if (is_float(step.dtype) && bytes_of(step.dtype) == 2) leader.dtype = step.dtype;
  }
  Launch launch(device, "ops/core/fusion/row_chain.comp");
  launch.label(Name::interned(label_of(chain))).compute_in(leader.dtype).use_subgroups();
  const ChainSource source =
      bind_chain(launch, chain, {ChainRole::kAlone, leader, "fused", DType::kFloat32});

  // Rows takes its vectors' width from a dtype.
  const int64_t width = source.vector_width;
  const DType unit = width == 8 ? DType::kUInt16 : width == 4 ? DType::kUInt32 : DType::kUInt64;
  const View matrix = View::contiguous({}, unit, {leader.count() / length, length});
  const Rows rows({&matrix, 1}, {}, DimSet().set(1),
                  width > 1 ? Rows::Vectorize::kAlong : Rows::Vectorize::kNone);
  const gpu::Capabilities& capabilities = device.capabilities();
  // Not every device gives its largest workgroup all of the usual registers.
  const int64_t most = power_of_two_within(
      std::max(std::min(kMaxRowThreads, capabilities.threads / 2), launch.threads()));
  const int64_t team = std::min(power_of_two_from(length / width), most);
  const int64_t kept_registers = kSpareRegisters + std::ssize(chain.loads()) * width * 2;
  launch.add_source(Name::interned(source.text))
      .define("KEEPS_LOADS",
              team * width >= length && kept_registers <= gpu::Budget(device).registers());
  rows.run(launch, {.size = team,
                    .steps = 1,
                    .threads = std::max(team, power_of_two_within(launch.threads())),
                    .lanes = capabilities.subgroup_size});
}

}  // namespace

void run_chain(Device& device, const Chain& chain) {
  if (const Chain::Step* sum = chain.find_row_sum()) {
    return run_by_rows(device, chain, sum->number.whole());
  }
  const View leader = chain.leader();
  if (is_plain_copy(chain)) return copy(device, chain.steps()[0].view, leader);
  const DType compute = chain.uses_float64()     ? DType::kFloat64
                        : is_float(leader.dtype) ? leader.dtype
                                                 : DType::kFloat32;
  Launch launch(device, "ops/core/fusion/chain.comp");
  launch.label(Name::interned(label_of(chain))).compute_in(compute);
  const ChainSource source =
      bind_chain(launch, chain, {ChainRole::kAlone, leader, "fused", computed_as(compute)});
  launch.add_source(Name::interned(source.text))
      .define("VECTOR_WIDTH", source.vector_width)
      .set_index("count", leader.count())
      .run_threads(divide_up(leader.count(), source.vector_width));
}

bool can_hold(const gpu::CapturedLaunch& launch, const Chain& chain) {
  const size_t views = chain.count_views();
  size_t numbers = std::ranges::count_if(chain.steps(), &Chain::Step::varies);
  for (const Chain::Store& store : chain.stores()) numbers += 2 * store.indices.size();
  // A kernel has one way to report bad data, and its accessors take only reals.
  if (chain.find_row_sum() != nullptr || chain.uses_complex() ||
      (chain.scatters() && launch.may_report_bad_data())) {
    return false;
  }
  const size_t rank = chain.stores()[0].view.rank();
  // The float64 functions exist only in kernels that compute in that type.
  return (launch.compute_type() == DType::kFloat64 || !chain.uses_float64()) &&
         launch.has_room_for(views, 2 * views + numbers + kSharedDeclarations,
                             (views + 1) * (rank + 2) + numbers);
}

void fuse_epilogue(gpu::CapturedLaunch& launch, size_t access, const Chain& chain,
                   const View& result, const std::optional<Twin>& twin) {
  if (twin) {
    const std::string held = concat("fused_", launch.buffer(access).name, "_twin");
    const std::string buffer = launch.buffer(twin->access).name;
    launch.replace_with_code(twin->access);
    launch.add_source(Name::interned(concat("float ", held, ";\nvoid store_", buffer,
                                            "(index_t i, float x) { ", held, " = x; }\n")));
    if (twin->access < access) --access;
  }
  replace_buffer(launch, access, chain, result, ChainRole::kEpilogue,
                 twin ? std::optional(twin->view) : std::nullopt);
  launch.label(Name::interned(concat(launch.name(), '+', label_of(chain))));
}

void fuse_prologue(gpu::CapturedLaunch& launch, size_t access, const Chain& chain) {
  replace_buffer(launch, access, chain, chain.stores()[0].view, ChainRole::kPrologue);
  launch.label(Name::interned(concat(name_of(chain), '+', launch.name())));
}

}  // namespace pumice::ops
