#include "ops/core/fusion/fusion.h"

#include "gpu/base/arithmetic.h"
#include "ops/core/fusion/chain_source.h"

namespace pumice::ops {
namespace {

using gpu::Name;
using Kind = Chain::Step::Kind;

// What any chain declares besides its views and numbers: its sizes, its source and its dtypes.
constexpr size_t kSharedDeclarations = 14;

bool uses_float64(const Chain& chain) {
  return std::ranges::any_of(chain.steps(), [](const Chain::Step& step) {
    return step.dtype == DType::kFloat64 || step.compute == DType::kFloat64;
  });
}

bool is_plain_copy(const Chain& chain) {
  return chain.stores().size() == 1 && chain.steps().size() == 1 &&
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

void replace_buffer(gpu::CapturedLaunch& launch, size_t access, const Chain& chain,
                    const View& leader, ChainRole role) {
  const std::string buffer = launch.buffer(access).name;
  launch.replace_with_code(access);
  const ChainSource source =
      bind_chain(launch, chain, {role, leader, concat("fused_", buffer), launch.compute_type()});
  launch.add_source(Name::interned(
      concat(source.text, "#define BUFFER ", buffer, "\n#define BUFFER_IS_WRITTEN ",
             role == ChainRole::kEpilogue, "\n#define CHAIN_WIDTH ", source.vector_width,
             "\n#include \"ops/core/fusion/accessors.glsl\"\n")));
}

}  // namespace

void run_chain(Device& device, const Chain& chain) {
  const View& leader = chain.stores()[0].view;
  if (is_plain_copy(chain)) return copy(device, chain.steps()[0].view, leader);
  const DType compute = uses_float64(chain)      ? DType::kFloat64
                        : is_float(leader.dtype) ? leader.dtype
                                                 : DType::kFloat32;
  Launch launch(device, "ops/core/fusion/chain.comp");
  launch.label(Name::interned(name_of(chain))).compute_in(compute);
  const ChainSource source =
      bind_chain(launch, chain, {ChainRole::kAlone, leader, "fused", computed_as(compute)});
  launch.add_source(Name::interned(source.text))
      .define("VECTOR_WIDTH", source.vector_width)
      .set_index("count", leader.count())
      .run_threads(divide_up(leader.count(), source.vector_width));
}

bool can_hold(const gpu::CapturedLaunch& launch, const Chain& chain) {
  const size_t views = chain.count_views();
  const size_t numbers = std::ranges::count_if(chain.steps(), &Chain::Step::varies);
  const size_t rank = chain.stores()[0].view.rank();
  // The float64 functions exist only in kernels that compute in that type.
  return (launch.compute_type() == DType::kFloat64 || !uses_float64(chain)) &&
         launch.has_room_for(views, 2 * views + numbers + kSharedDeclarations,
                             (views + 1) * (rank + 2) + numbers);
}

void fuse_epilogue(gpu::CapturedLaunch& launch, size_t access, const Chain& chain,
                   const View& result) {
  replace_buffer(launch, access, chain, result, ChainRole::kEpilogue);
  launch.label(Name::interned(concat(launch.name(), '+', name_of(chain))));
}

void fuse_prologue(gpu::CapturedLaunch& launch, size_t access, const Chain& chain) {
  replace_buffer(launch, access, chain, chain.stores()[0].view, ChainRole::kPrologue);
  launch.label(Name::interned(concat(name_of(chain), '+', launch.name())));
}

}  // namespace pumice::ops
