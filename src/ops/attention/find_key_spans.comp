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

shared uint span_begin, span_end, clear_begin, clear_end, clear_count;
// For each query: has an ordinary key; and above those, has a finite hidden one.
shared uint row_bits;

void main() {
  index_t batch = group_index();
  const index_t first_query = take_remainder(batch, args.blocks) * QUERIES_PER_SPAN;
  const index_t head = take_remainder(batch, args.heads);
  const uint rows = uint(min(args.queries - first_query, QUERIES_PER_SPAN));
  if (local_index() == 0) {
    span_begin = clear_begin = ~0u;
    span_end = clear_end = clear_count = row_bits = 0;
  }
  barrier();

  const index_t start = batch * args.mask_strides[0] + head * args.mask_strides[1] +
                        first_query * args.mask_strides[2];
  uvec2 begin = uvec2(~0u), end = uvec2(0);  // of the keys that are seen (x), and clear (y)
  uint count = 0, bits = 0;
  for (uint key = local_index() * VECTOR_WIDTH; key < args.keys; key += THREADS * VECTOR_WIDTH) {
    uint seen = 0, biased = 0;  // a bit for each lane
    for (uint row = 0; row < rows; ++row) {
      float bias[VECTOR_WIDTH];
      load_vector(mask, start + row * args.mask_strides[2] + key * args.mask_strides[3], bias);
      UNROLLED(lane, VECTOR_WIDTH) {
        const bool is_hidden = bias[lane] <= HIDDEN;
        seen |= uint(!is_hidden) << lane;
        biased |= uint(floatBitsToUint(bias[lane]) << 1 != 0) << lane;
        bits |= uint(bias[lane] > ORDINARY) << row;
        bits |= uint(is_hidden && !isinf(bias[lane])) << QUERIES_PER_SPAN + row;
      }
    }
    const uvec2 lanes = uvec2(seen, ~biased & (1u << VECTOR_WIDTH) - 1);
    const bvec2 has_any = notEqual(lanes, uvec2(0));
    begin = mix(begin, min(begin, key + uvec2(findLSB(lanes))), has_any);
    end = mix(end, key + uvec2(findMSB(lanes)) + 1, has_any);
    count += bitCount(lanes.y);
  }

#if SUBGROUP_SIZE
  begin = subgroupMin(begin);
  end = subgroupMax(end);
  count = subgroupAdd(count);
  bits = subgroupOr(bits);
  if (subgroupElect())
#endif
  {
    atomicMin(span_begin, begin.x);
    atomicMax(span_end, end.x);
    atomicMin(clear_begin, begin.y);
    atomicMax(clear_end, end.y);
    atomicAdd(clear_count, count);
    atomicOr(row_bits, bits);
  }
  barrier();
  if (local_index() != 0) return;
  const bool needs_all = (row_bits >> QUERIES_PER_SPAN & ~row_bits) != 0;
  const bool is_one_run = clear_count > 0 && clear_count == clear_end - clear_begin;
  const uint span[4] = {needs_all ? 0 : min(span_begin, span_end),
                        needs_all ? uint(args.keys) : span_end, is_one_run ? clear_begin : 0,
                        is_one_run ? clear_end : 0};
  store_vector(spans, 4 * group_index(), span);
}
