// How both kernels map threads to images. A workgroup takes one split of an image's pixels, and one
// tile of its channels, which is `lanes` vectors wide. Its threads form `rows` rows of that width:
// a thread keeps to its lane, and takes every `rows`th pixel, STEPS at a time.
#include "ops/core/math/math.glsl"

struct Place {
  index_t image;
  index_t tile_start;  // its first channel
  index_t row;
  index_t lane;
  index_t channel;
  index_t first_pixel;
  index_t end_pixel;  // of the split; 0 for a spare thread
};

// A spare thread gets a row and a channel that exist, so that its loads need no branch.
Place find_place() {
  Place place;
  place.image = group_index();
  place.tile_start = take_remainder(place.image, args.tiles) * args.lanes.value * VECTOR_WIDTH;
  const index_t split = take_remainder(place.image, args.splits);
  place.row = local_index();
  place.lane = take_remainder(place.row, args.lanes);
  const index_t channel = place.tile_start + place.lane * VECTOR_WIDTH;
  const bool is_spare = place.row >= args.rows || channel >= args.channels;
  place.channel = min(channel, args.channels - VECTOR_WIDTH);
  place.first_pixel = split * args.split_pixels + place.row;
  place.end_pixel = is_spare ? 0 : min((split + 1) * args.split_pixels, args.pixels);
  return place;
}

// They stay undecoded, which halves the registers of 16-bit types.
uvec4 pixel_words[STEPS];

void load_pixels(Place place, index_t first) {
  const index_t start = place.image * args.src_strides[0] + place.channel;
  UNROLLED(step, STEPS) {
    const index_t pixel = min(first + step * args.rows, args.pixels - 1);
    pixel_words[step] = load_words(src, start + pixel * args.src_strides[1], VECTOR_WIDTH);
  }
}

uint tile_width() { return uint(args.lanes.value) * VECTOR_WIDTH; }

shared T thread_vectors[THREADS * VECTOR_WIDTH];
shared T thread_sums[THREADS];

// Takes the first `count` threads' values as a matrix of so many columns. Thread i gets the sum of
// column i, if there is one. The whole workgroup must call this and the next together.
T sum_columns(T value, uint columns, uint count) {
  thread_sums[local_index()] = value;
  barrier();
  T sum = 0;
  if (local_index() < columns) {
    for (uint i = local_index(); i < count; i += columns) sum += thread_sums[i];
  }
  return sum;
}

// Thread i gets the sum over all rows for channel i of the tile. VECTOR_WIDTH divides `rows`.
T sum_rows(T vector[VECTOR_WIDTH]) {
  UNROLLED(i, VECTOR_WIDTH) thread_vectors[local_index() * VECTOR_WIDTH + i] = vector[i];
  barrier();
  const uint busy_threads = uint(args.rows * args.lanes.value);
  const uint first = min(local_index(), busy_threads - 1);
  T sum = 0;
  UNROLLED(i, VECTOR_WIDTH) sum += thread_vectors[first + i * busy_threads];
  return sum_columns(sum, tile_width(), busy_threads);
}
