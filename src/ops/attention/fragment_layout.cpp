#include "ops/attention/fragment_layout.h"

#include "gpu/recorder.h"
#include "gpu/transfer.h"

namespace pumice::ops {
namespace {

// The row-major place of each element of each thread: for the sums, and then for the first factor.
using Places = std::vector<int32_t>;

Places read_places(Device& device, DType dtype, const gpu::MatrixShape& shape) {
  const gpu::Recorder::Pause pause;
  Places places(2 * shape.rows * shape.columns);
  const Scratch found(device, DType::kInt32, {std::ssize(places)});
  Launch(device, "ops/attention/fragment_layout.comp")
      .compute_in(dtype)
      .use_subgroups()
      .threads(device.capabilities().subgroup_size)
      .define("FRAGMENT_ROWS", shape.rows)
      .define("FRAGMENT_COLUMNS", shape.columns)
      .define("FRAGMENT_DEPTH", shape.depth)
      .write("places", found.view())
      .run_groups(1);
  gpu::download(device, gpu::Array(found.view()).range, places.data());
  return places;
}

Places places_in(FragmentLayout layout, const gpu::MatrixShape& shape, int64_t threads) {
  Places places;
  for (int64_t thread = 0; thread < 2 * threads; ++thread) {
    const int64_t first_column = thread % layout.team * layout.run;
    for (int64_t row = thread % threads / layout.team; row < shape.rows;
         row += threads / layout.team) {
      for (int64_t run = first_column; run < shape.columns; run += layout.team * layout.run) {
        for (int64_t i = 0; i < layout.run; ++i) {
          places.push_back(static_cast<int32_t>(row * shape.columns + run + i));
        }
      }
    }
  }
  return places;
}

gpu::Findings::Answer try_layouts(Device& device, DType dtype) {
  const gpu::MatrixShape shape = device.capabilities().matrix_shape(dtype).value();
  const int64_t threads = device.capabilities().subgroup_size;
  if (shape.columns != shape.depth || threads > shape.rows * shape.columns) return {};
  const Places places = read_places(device, dtype, shape);
  for (int64_t team = std::max<int64_t>(threads / shape.rows, 1); team <= threads; team *= 2) {
    for (int64_t run = shape.columns / team; run > 0; run /= 2) {
      if (places == places_in({team, run}, shape, threads)) return {team, run};
    }
  }
  return {};
}

}  // namespace

std::optional<FragmentLayout> find_fragment_layout(Device& device, DType dtype) {
  if (!device.capabilities().fragment_layout) return std::nullopt;
  const auto question = gpu::Question("fragment layout").about(static_cast<int64_t>(dtype));
  std::optional<gpu::Findings::Answer> answer = device.findings().find(question);
  if (!answer) device.findings().keep(question, answer.emplace(try_layouts(device, dtype)));
  if (answer->empty()) return std::nullopt;
  return FragmentLayout{answer->at(0), answer->at(1)};
}

}  // namespace pumice::ops
