// The second kernel of NMS: greedy suppression from the IoU mask, on the device. A single workgroup
// takes the boxes in blocks, by rank, with a thread for each box. Decisions on earlier blocks are
// final. Within a block, threads iterate to a fixed point, which takes as many rounds as the
// longest chain of overlapping boxes.
const uint WORD_BITS = 32;
const uint BLOCK_WORDS = THREADS / WORD_BITS;

shared uint kept_bits[MAX_WORDS];
shared uint last_changed;  // the last round in which any thread changed its decision

uint mask_word(uint rank, uint word) { return load(iou_mask, word * args.box_count + rank); }

bool survives_earlier_blocks(uint rank, uint first_word) {
  uint hits = 0;
  for (uint block = 0; block < first_word; block += BLOCK_WORDS) {
    UNROLLED(word, BLOCK_WORDS) hits |= mask_word(rank, block + word) & kept_bits[block + word];
  }
  return hits == 0;
}

bool resolve_block(uint rank, uint first_word, inout uint round) {
  const bool is_candidate = rank < args.box_count && survives_earlier_blocks(rank, first_word);
  uint suppressors[BLOCK_WORDS];
  UNROLLED(word, BLOCK_WORDS) {
    const bool has_suppressors = is_candidate && first_word + word <= rank / WORD_BITS;
    suppressors[word] = has_suppressors ? mask_word(rank, first_word + word) : 0;
  }
  bool is_kept = false;
  do {
    ++round;
    uint hits = 0;
    UNROLLED(word, BLOCK_WORDS) hits |= suppressors[word] & kept_bits[first_word + word];
    barrier();
    if (is_kept != (is_candidate && hits == 0)) {
      is_kept = !is_kept;
      atomicXor(kept_bits[rank / WORD_BITS], 1u << rank % WORD_BITS);
      atomicExchange(last_changed, round);
    }
    barrier();
  } while (last_changed == round);
  return is_kept;
}

void main() {
  const uint thread = gl_LocalInvocationID.x;
  if (thread == 0) last_changed = 0;
  uint round = 0;
  uint total = 0;
  for (uint first = 0; first < args.box_count; first += THREADS) {
    const uint first_word = first / WORD_BITS;
    if (thread < BLOCK_WORDS) kept_bits[first_word + thread] = 0;
    barrier();
    const bool is_kept = resolve_block(first + thread, first_word, round);
    UNROLLED(word, BLOCK_WORDS) {
      const uint bits = kept_bits[first_word + word];
      if (is_kept && word == thread / WORD_BITS) {
        const uint before = bitCount(bits & (1u << thread % WORD_BITS) - 1);
        store(kept, total + before, load(order, first + thread));
      }
      total += bitCount(bits);
    }
  }
  if (thread == 0) store(kept_count, 0, total);
}
