// Winograd's output transform, A^T m A, from 16 products to a tile of outputs. See tiles.glsl.
#include "ops/convolution/winograd/tiles.glsl"

vec2 transformed(T a, T b, T c, T d) { return vec2(a + (b + c), (b - c) - d); }

void main() {
  if (thread_index() >= args.count) return;
  const Tile tile = find_tile();
  if (tile.is_spare) return;

  vec2 rows[4][VECTOR_WIDTH];
  UNROLLED(y, 4) {
    T m[4][VECTOR_WIDTH];
    UNROLLED(x, 4) load_vector(src, offset_of_point(4 * y + x), m[x]);
    UNROLLED(lane, VECTOR_WIDTH) {
      rows[y][lane] = transformed(m[0][lane], m[1][lane], m[2][lane], m[3][lane]);
    }
  }

  T results[4][VECTOR_WIDTH];
  UNROLLED(lane, VECTOR_WIDTH) {
    UNROLLED(x, 2) {
      vec2 column =
          transformed(rows[0][lane][x], rows[1][lane][x], rows[2][lane][x], rows[3][lane][x]);
#ifdef bias_DTYPE
      column += T(load(bias, (tile.channel + lane) * args.bias_stride));
#endif
      UNROLLED(y, 2) results[2 * y + x][lane] = column[y];
    }
  }
  UNROLLED(i, 4) {
    const ivec2 pixel = tile.corner + ivec2(i / 2, i % 2);
    if (all(lessThan(pixel, image_sizes()))) {
      store_vector(dst, offset_of_pixel(tile, pixel), results[i]);
    }
  }
}
