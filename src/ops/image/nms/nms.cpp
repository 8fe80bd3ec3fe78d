#include "ops/image/nms/nms.h"

#include <cmath>
#include <limits>

#include "gpu/base/arithmetic.h"
#include "ops/sorting/sort/sort.h"

namespace pumice::ops {
namespace {

constexpr int64_t kWordBits = 32;
constexpr int64_t kOperationsPerPair = 30;

// keep_from_mask.comp runs as a single workgroup, so that is a large one. It must be a multiple of
// kWordBits.
constexpr int64_t kKeepThreads = 512;

// Rounds a threshold down to float, so that `x > result` equals `x > value` for every float x.
float rounded_down(double value) {
  const auto nearest = static_cast<float>(value);
  return nearest > value ? std::nextafter(nearest, -std::numeric_limits<float>::infinity())
                         : nearest;
}

}  // namespace

void nms(Device& device, const View& boxes, const View& scores, double threshold, const View& kept,
         const View& count) {
  const int64_t box_count = boxes.sizes[0];
  const int64_t words = divide_up(box_count, kWordBits);
  const int64_t threads = std::min(kKeepThreads, device.capabilities().threads);
  // keep_from_mask.comp needs a bit of shared memory for each box, in whole blocks of `threads`
  // boxes, and one more word.
  const int64_t max_boxes = (device.capabilities().shared_bytes - 4) * 8 / threads * threads;
  if (box_count > max_boxes) fail<Unsupported>("nms takes at most ", max_boxes, " boxes");

  const Scratch sorted(device, scores.dtype, {box_count});
  const Scratch order(device, DType::kInt64, {box_count});
  sort(device, scores, 0, Direction::kDescending, sorted.view(), order.view());

  const Scratch iou_mask(device, DType::kUInt32, {words, box_count});
  Launch compare(device, "ops/image/nms/iou_mask.comp");
  const int64_t groups_in_word = divide_up(box_count, compare.threads());
  compare.label("overlaps")
      .compute_in(boxes.dtype)
      .read("boxes", boxes)
      .read("order", order.view())
      .write("iou_mask", iou_mask.view())
      .set_value("threshold", boxes.dtype == DType::kFloat64 ? threshold : rounded_down(threshold))
      .set_indices("strides", boxes.strides)
      .set_divisor("groups_in_word", groups_in_word)
      .set_index("box_count", box_count)
      .arithmetic(box_count * box_count / 2 * kOperationsPerPair)
      .run_groups(words * groups_in_word);

  Launch(device, "ops/image/nms/keep_from_mask.comp")
      .label("sweep")
      .threads(threads)
      .define("MAX_WORDS", max_boxes / kWordBits)
      .read("iou_mask", iou_mask.view())
      .read("order", order.view())
      .write("kept", kept)
      .write("kept_count", count)
      .set_index("box_count", box_count)
      .run_groups(1);
}

}  // namespace pumice::ops
