#include "ops/gemm/siblings.h"

#include "ops/gemm/kernels/gemv.h"

namespace pumice::ops {
namespace {

struct Names {
  gpu::Name weight, bias, out;
};

constexpr std::array<Names, Siblings::kMaxLinears> kNames{
    {{"b0", "bias0", "dst0"}, {"b1", "bias1", "dst1"}, {"b2", "bias2", "dst2"}}};

// The GEMM of a weight with so many columns, which is only for choosing a configuration.
Gemm gemm_like(const View& input, const Linear& linear, int64_t columns) {
  Gemm gemm{.a = {input.unsqueezed(0)},
            .b = {.view = linear.weight.unsqueezed(0), .quantization = linear.quantization},
            .k = input.sizes[1],
            .out = {View::contiguous({}, input.dtype, {1, input.sizes[0], columns})}};
  if (!linear.quantization) gemm.b.view.sizes[1] = columns;
  return gemm;
}

}  // namespace

std::optional<Siblings> as_siblings(Device& device, const View& a, const View& b, const View& out,
                                    const Epilogue& epilogue) {
  if (out.rank() != 2 || !out.is_contiguous() || computed_as(a.dtype) != DType::kFloat32 ||
      a.count() == 0 || out.sizes[0] >= out.sizes[1] || bytes_of(a.dtype) == 1 ||
      epilogue.alpha.real() != 1 || epilogue.beta.real() != 1) {
    return std::nullopt;
  }
  Linear linear{b.transposed(0, 1), std::nullopt, out};
  if (epilogue.addend) {
    const View bias = epilogue.addend->broadcast_to(out.sizes);
    if ((out.sizes[0] > 1 && bias.strides[0] != 0) || bias.strides[1] != 1) return std::nullopt;
    linear.bias = bias;
  }
  const bool has_vectors =
      linear.weight.has_whole_vectors(1, max_vector_width(a.dtype)) && linear.weight.strides[0] > 0;
  return has_vectors ? as_siblings(device, a, linear) : std::nullopt;
}

std::optional<Siblings> as_siblings(Device& device, const View& input, const Linear& linear) {
  const Gemm gemm = gemm_like(input, linear, linear.out.sizes[1]);
  const bool suits = prefers_gemv(device.capabilities(), gemm) &&
                     list_gemv_configs(device, gemm).front().split_k == 1;
  return suits ? std::optional(Siblings{input, {linear}}) : std::nullopt;
}

void run_siblings(Device& device, Siblings& siblings) {
  const std::vector<Linear>& linears = siblings.linears;
  Dims columns;
  Dims strides;
  int64_t all_columns = 0;
  for (const Linear& linear : linears) {
    columns.push_back(linear.out.sizes[1]);
    strides.push_back(linear.weight.strides[0]);
    all_columns += columns.back();
  }
  const Gemm gemm = gemm_like(siblings.input, linears[0], all_columns);
  const GemmConfig config = choose_sibling_config(device, gemm);
  siblings.are_paired = columns.size() == 2 && columns[0] == columns[1] && config.tile_n > 1;

  Launch launch(device, "ops/gemm/kernels/gemv_siblings.comp");
  bind_gemv_main_loop(device, launch.label("matmul_siblings"), gemm, config);
  launch.threads(std::min(launch.threads(), kSiblingThreads));
  const int64_t group_columns = launch.threads() / config.threads * config.tile_n;
  Dims first_groups;
  int64_t groups = 0;
  for (size_t i = 0; i < linears.size(); ++i) {
    launch.read(kNames[i].weight, linears[i].weight);
    if (const std::optional<View>& bias = linears[i].bias) launch.read(kNames[i].bias, *bias);
    launch.write(kNames[i].out, linears[i].out).allow_fusion();
    first_groups.push_back(groups);
    groups += divide_up(columns[i], group_columns);
  }
  launch.define("SIBLINGS", columns.size())
      .define("IS_PAIRED", siblings.are_paired)
      .define("dst_BYTES", bytes_of(gemm.dtype()))
      .set_index("m", gemm.out.m())
      .set_indices("columns", columns)
      .set_indices("b_strides", strides)
      .set_indices("first_groups", first_groups)
      .run_groups(siblings.are_paired ? divide_up(all_columns, group_columns) : groups);
}

}  // namespace pumice::ops
