// Sums the gradient, and its product with the standardised src. A team of threads takes a slice of
// a row (see reduce/rows.glsl), and leaves its sums in partials[2][slices][rows].
#include "ops/normalization/norm.glsl"
#include "ops/core/rows/team_sum.glsl"

T centre_at(index_t i) {
#ifdef centre_DTYPE
  return load_entry(centre, i);
#else
  return T(0);
#endif
}

T scale_at(index_t i) {
#ifdef scale_DTYPE
  return load_entry(scale, i);
#else
  return T(1);
#endif
}

void main() {
  const Share share = thread_share();
  LOCATE_ROW(src_start, src, share.row);
  LOCATE_ROW(gradient_start, gradient, share.row);

  T row_centres[ACROSS], plain[ACROSS], weighted[ACROSS];
  UNROLLED(row, ACROSS) {
    row_centres[row] = ALONG_SUMMED != 0 ? T(0) : centre_at(share.row + row);
    plain[row] = weighted[row] = 0;
  }

  const index_t end = share.is_spare ? index_t(0) : args.row_length;
  for (index_t first = share.first; first < end; first += batch_spacing()) {
    T values[STEPS][VECTOR_WIDTH], gradients[STEPS][VECTOR_WIDTH];
    LOAD_BATCH(src, src_start, first, values)
    LOAD_BATCH(gradient, gradient_start, first, gradients)
    UNROLLED(step, STEPS) {
      const index_t position = within_row(first + step * step_length());
      T centres[ALONG], scales[ALONG];
      UNROLLED(lane, ALONG) {
        centres[lane] = ALONG_SUMMED != 0 ? centre_at(position + lane) : T(0);
        scales[lane] = scale_at(position + lane);
      }
      UNROLLED(row, ACROSS) {
        T run_plain = 0, run_weighted = 0;
        UNROLLED(lane, ALONG) {
          const T centre = ALONG_SUMMED != 0 ? centres[lane] : row_centres[row];
          const T dy = gradients[step][row + lane];
          run_plain += dy;
          run_weighted += dy * ((values[step][row + lane] - centre) * scales[lane]);
        }
        plain[row] += is_in_row(first, step) ? run_plain : T(0);
        weighted[row] += is_in_row(first, step) ? run_weighted : T(0);
      }
    }
  }

  UNROLLED(row, ACROSS) {
    plain[row] = sum_in_team(plain[row]);
    weighted[row] = sum_in_team(weighted[row]);
  }
  if (share.is_spare || !share.leads) return;
  UNROLLED(row, ACROSS) {
    LOCATE_ROW(offset, partials, share.row + row);
    store(partials, share.slice * args.row_count + offset, plain[row]);
    store(partials, (args.slices + share.slice) * args.row_count + offset, weighted[row]);
  }
}
