// A workgroup finds the span of keys that a mask leaves to one block of queries. See key_spans.h.
//
// -infinity hides a key. So does the lowest finite number, which many models use instead, but only
// beside a key whose bias is ordinary: a query without one attends to all alike.
#ifdef COMPUTES_float16
const float HIDDEN = -65504;
#else
const float HIDDEN = -1e30;
#endif
const float ORDINARY = -1e3;

shared uint span_begin, span_end;
shared uint
    row_bits;  // for each query: has an ordinary key; and above those, has a finite hidden one

void main() {
  index_t batch = group_index();
  const index_t first_query = take_remainder(batch, args.blocks) * QUERIES_PER_SPAN;
  const index_t head = take_remainder(batch, args.heads);
  const uint rows = uint(min(args.queries - first_query, QUERIES_PER_SPAN));
  if (local_index() == 0) {
    span_begin = ~0u;
    span_end = row_bits = 0;
  }
  barrier();

  uint begin = ~0u, end = 0, bits = 0;
  for (uint row = 0; row < rows; ++row) {
    const index_t start = batch * args.mask_strides[0] + head * args.mask_strides[1] +
                          (first_query + row) * args.mask_strides[2];
    for (uint key = local_index() * VECTOR_WIDTH; key < args.keys; key += THREADS * VECTOR_WIDTH) {
      float bias[VECTOR_WIDTH];
      load_vector(mask, start + key * args.mask_strides[3], bias);
      UNROLLED(lane, VECTOR_WIDTH) {
        const bool is_hidden = bias[lane] <= HIDDEN;
        begin = is_hidden ? begin : min(begin, key + lane);
        end = is_hidden ? end : max(end, key + lane + 1);
        bits |= uint(bias[lane] > ORDINARY) << row;
        bits |= uint(is_hidden && !isinf(bias[lane])) << QUERIES_PER_SPAN + row;
      }
    }
  }

#if SUBGROUP_SIZE
  begin = subgroupMin(begin);
  end = subgroupMax(end);
  bits = subgroupOr(bits);
  if (subgroupElect())
#endif
  {
    atomicMin(span_begin, begin);
    atomicMax(span_end, end);
    atomicOr(row_bits, bits);
  }
  barrier();
  if (local_index() != 0) return;
  const bool needs_all = (row_bits >> QUERIES_PER_SPAN & ~row_bits) != 0;
  const uint span[2] = {needs_all ? 0 : min(span_begin, span_end),
                        needs_all ? uint(args.keys) : span_end};
  store_vector(spans, 2 * group_index(), span);
}
