// A thread takes one pair of boxes, in the frame where the first is upright and centred. Clamping
// the second's outline to the first leaves a curve around their intersection, whose area is the
// integral of x dy. That needs no list of vertices, and no case for edges that coincide.
#include "ops/core/math/math.glsl"

#ifdef T_IS_float64
#define Point dvec2
#else
#define Point vec2
#endif

const T RADIANS_PER_DEGREE = T(MATH_LONG_PI / 180);
const T MIN_AREA = 1e-14;

struct Box {
  Point centre;
  Point sides;
  T degrees;
};

#define FIELD(boxes, strides, row, field) load(boxes, (row) * strides[0] + (field) * strides[1])
#define LOAD_BOX(boxes, strides, row)                                      \
  Box(Point(FIELD(boxes, strides, row, 0), FIELD(boxes, strides, row, 1)), \
      Point(FIELD(boxes, strides, row, 2), FIELD(boxes, strides, row, 3)), \
      FIELD(boxes, strides, row, 4))

// The unit vector along the width of a box. y points down.
Point width_axis(T degrees) {
  return Point(math_cos(degrees * RADIANS_PER_DEGREE), -math_sin(degrees * RADIANS_PER_DEGREE));
}

Point perpendicular(Point axis) { return Point(-axis.y, axis.x); }
Point in_frame(Point axis, Point p) { return Point(dot(p, axis), dot(p, perpendicular(axis))); }

// The mean of x clamped to [-limit, limit], as x goes from `low` to `high`.
T clamped_mean(T low, T high, T limit) {
  const T from = clamp(low, -limit, limit), to = clamp(high, -limit, limit);
  if (from == to) return from;
  return (from * (from - low) + 0.5 * (from + to) * (to - from) + to * (high - to)) / (high - low);
}

T edge_integral(Point start, Point end, Point limits) {
  const Point y = clamp(Point(start.y, end.y), -limits.y, limits.y);
  if (y[0] == y[1]) return 0;
  const Point x = start.x + (y - start.y) / (end.y - start.y) * (end.x - start.x);
  return (y[1] - y[0]) * clamped_mean(min(x[0], x[1]), max(x[0], x[1]), limits.x);
}

// Whether an axis of an upright box, with half sides `limits`, separates it from another.
bool is_separated(Point limits, Point centre, Point axis, Point other_limits) {
  const Point reach = abs(axis) * other_limits.x + abs(axis.yx) * other_limits.y;
  return !all(lessThan(abs(centre), limits + reach));
}

T intersection(Box a, Box b) {
  const Point limits = 0.5 * abs(a.sides), other_limits = 0.5 * abs(b.sides);
  const Point centre = in_frame(width_axis(a.degrees), b.centre - a.centre);
  const Point axis = width_axis(b.degrees - a.degrees);
  // Boxes that are apart get exactly 0, where the integral would leave its rounding errors.
  if (is_separated(limits, centre, axis, other_limits) ||
      is_separated(other_limits, in_frame(axis, centre), axis, limits)) {
    return 0;
  }
  const Point u = axis * other_limits.x, v = perpendicular(axis) * other_limits.y;
  const Point corners[4] = {centre + u - v, centre + u + v, centre - u + v, centre - u - v};
  T area = 0;
  UNROLLED(edge, 4) area += edge_integral(corners[edge], corners[(edge + 1) % 4], limits);
  return max(area, 0);
}

void main() {
  index_t row = thread_index();
  const index_t column = take_remainder(row, args.columns);
  if (row >= args.rows) return;
  const Box a = LOAD_BOX(first, args.first_strides, row);
  const Box b = LOAD_BOX(second, args.second_strides, column);
  const T a_area = a.sides.x * a.sides.y, b_area = b.sides.x * b.sides.y;
  T ratio = 0;
  if (isnan(a_area + b_area)) {
    ratio = NAN;
  } else if (min(a_area, b_area) >= MIN_AREA && !isinf(a_area + b_area)) {
    const T shared_area = min(intersection(a, b), min(a_area, b_area));
    ratio = math_divide(shared_area, a_area + b_area - shared_area);
  }
  store(dst, row * args.dst_strides[0] + column * args.dst_strides[1], ratio);
}
