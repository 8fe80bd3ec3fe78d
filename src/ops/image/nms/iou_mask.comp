// The first kernel of NMS: the IoU bit mask of all pairs of boxes. With boxes ranked by score, bit
// i of iou_mask[word][rank] says whether the box of that rank has an IoU above the threshold with
// the earlier box of rank 32 * word + i. A thread computes one word, and a workgroup keeps the 32
// earlier boxes in shared memory. Words that hold only later boxes are not written.
#include "ops/core/math/math.glsl"

const uint WORD_BITS = 32;

shared T4 earlier[WORD_BITS];

T4 box_at(index_t rank) {
  const index_t start = index_t(load(order, min(rank, args.box_count - 1))) * args.strides[0];
  T4 box;
  UNROLLED(side, 4) box[side] = load(boxes, start + side * args.strides[1]);
  return box;
}

precise T area_of(T4 box) { return (box.z - box.x) * (box.w - box.y); }

// A NaN coordinate makes the union NaN, so it does not matter what min and max do with it.
bool exceeds_threshold(T4 a, T4 b) {
  const T width = max(min(a.z, b.z) - max(a.x, b.x), T(0));
  const T height = max(min(a.w, b.w) - max(a.y, b.y), T(0));
  precise T intersection = width * height;
  precise T union_area = area_of(a) + area_of(b) - intersection;
  return math_divide(intersection, union_area) > args.threshold;
}

void main() {
  const uint thread = gl_LocalInvocationID.x;
  index_t word = group_index();
  const index_t first_rank = take_remainder(word, args.groups_in_word) * THREADS;
  const index_t first_earlier = word * WORD_BITS;
  if (first_rank + THREADS <= first_earlier) return;
  if (thread < WORD_BITS) earlier[thread] = box_at(first_earlier + thread);
  barrier();

  const index_t rank = first_rank + thread;
  if (rank < first_earlier || rank >= args.box_count) return;
  const T4 box = box_at(rank);
  uint bits = 0;
  for (uint bit = 0; bit < min(rank - first_earlier, WORD_BITS); ++bit) {
    bits |= uint(exceeds_threshold(earlier[bit], box)) << bit;
  }
  store(iou_mask, word * args.box_count + rank, bits);
}
