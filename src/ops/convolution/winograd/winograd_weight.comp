// Winograd's weight transform, G g G^T. A thread turns one 3x3 window into an element of each of 16
// matrices.
T4 transformed(T a, T b, T c) { return T4(a, 0.5 * (a + c + b), 0.5 * (a + c - b), c); }

void main() {
  if (thread_index() >= args.count) return;
  index_t outer = thread_index();
  const index_t inner = take_remainder(outer, args.inner_size);
  const index_t start = outer * args.src_strides[0] + inner * args.src_strides[1];

  T g[9];
  UNROLLED(tap, 9) {
    g[IS_MIRRORED != 0 ? 8 - tap : tap] =
        load(src, start + tap / 3 * args.src_strides[2] + tap % 3 * args.src_strides[3]);
  }
  T4 rows[3];
  UNROLLED(y, 3) rows[y] = transformed(g[3 * y], g[3 * y + 1], g[3 * y + 2]);
  UNROLLED(x, 4) {
    const T4 column = transformed(rows[0][x], rows[1][x], rows[2][x]);
    UNROLLED(y, 4) store(dst, (4 * y + x) * args.count + thread_index(), column[y]);
  }
}
