// Winograd's input transform, B^T d B, of the 4x4 pixels under a tile. See tiles.glsl.
#include "ops/convolution/winograd/tiles.glsl"

T4 transformed(T4 d) { return T4(d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]); }

void main() {
  if (thread_index() >= args.count) return;
  const Tile tile = find_tile();

  // A pixel of the padding is loaded from the edge, so that no load has a branch around it.
  T values[16][VECTOR_WIDTH];
  UNROLLED(i, 16) {
    const ivec2 pixel = tile.corner + ivec2(i / 4, i % 4) - ivec2(args.padding[0], args.padding[1]);
    const ivec2 near = clamp(pixel, ivec2(0), image_sizes() - 1);
    load_vector(src, offset_of_pixel(tile, near), values[i]);
    UNROLLED(lane, VECTOR_WIDTH) values[i][lane] = near == pixel ? values[i][lane] : T(0);
  }

  UNROLLED(lane, VECTOR_WIDTH) {
    T4 rows[4];
    UNROLLED(y, 4) {
      UNROLLED(x, 4) rows[y][x] = values[4 * y + x][lane];
      rows[y] = transformed(rows[y]);
    }
    UNROLLED(x, 4) {
      const T4 column = transformed(T4(rows[0][x], rows[1][x], rows[2][x], rows[3][x]));
      UNROLLED(y, 4) values[4 * y + x][lane] = column[y];
    }
  }
  UNROLLED(point, 16) store_vector(dst, offset_of_point(point), values[point]);
}
