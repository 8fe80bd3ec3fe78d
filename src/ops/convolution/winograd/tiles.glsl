// Maps the threads of Winograd's image transforms: each takes a vector of channels of one tile.
// Threads follow the order of the transformed matrices, which follows that of the images.
struct Tile {
  index_t start;    // the offset of its image's first pixel
  index_t channel;  // the first of the vector
  ivec2 corner;     // the row and the column of its first output
  bool is_spare;    // it only pads the matrices, and repeats the chunk's last tile
};

Tile find_tile() {
  index_t outer = thread_index();
  const index_t inner = take_remainder(outer, args.inner_size);
  const index_t number = CHANNELS_ARE_INNERMOST != 0 ? outer : inner;
  Tile tile;
  tile.channel = (CHANNELS_ARE_INNERMOST != 0 ? inner : outer) * VECTOR_WIDTH;
  tile.is_spare = number >= args.tiles;
  index_t image = args.first_tile + min(number, args.tiles - 1);
  tile.corner.y = 2 * int(take_remainder(image, args.tiles_across));
  tile.corner.x = 2 * int(take_remainder(image, args.tiles_down));
  tile.start = image * args.image_strides[0] + tile.channel * args.image_strides[1];
  return tile;
}

ivec2 image_sizes() { return ivec2(args.image_sizes[0], args.image_sizes[1]); }

index_t offset_of_pixel(Tile tile, uvec2 pixel) {
  return tile.start + pixel.x * args.image_strides[2] + pixel.y * args.image_strides[3];
}

index_t offset_of_point(uint point) { return (point * args.count + thread_index()) * VECTOR_WIDTH; }
