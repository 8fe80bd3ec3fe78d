// Loads a tile of the buffer named IMAGE into registers. A shader includes this once for each
// image, and stores the values in shared memory itself, after a barrier, so that all loads overlap.
// In each of its slots a thread has the same WIDTH channels of another pixel. See ImageTile.
#define OWN(name) PASTE(PASTE(IMAGE, _), name)

const uint OWN(PIXELS) = TILE_PLANES * OWN(PLANE_PITCH);
const uint OWN(PIXELS_AT_ONCE) = THREADS / OWN(VECTORS);
const uint OWN(SLOTS) = (OWN(PIXELS) + OWN(PIXELS_AT_ONCE) - 1) / OWN(PIXELS_AT_ONCE);

const index_t OWN(OUTSIDE) = ~index_t(0);
index_t OWN(offsets)[OWN(SLOTS)];
uvec4 OWN(words)[OWN(SLOTS)][OWN(WIDTH) / OWN(LOAD_WIDTH)];

// Adjacent threads follow the image's memory order.
uint OWN(vector)() {
  const uint thread = gl_LocalInvocationID.x;
  return OWN(IS_CHANNELS_LAST) != 0 ? thread % OWN(VECTORS) : thread / OWN(PIXELS_AT_ONCE);
}

uint OWN(pixel)(uint slot) {
  const uint thread = gl_LocalInvocationID.x;
  return slot * OWN(PIXELS_AT_ONCE) +
         (OWN(IS_CHANNELS_LAST) != 0 ? thread / OWN(VECTORS) : thread % OWN(PIXELS_AT_ONCE));
}

bool OWN(has_slot)(uint slot) {
  return (slot + 1) * OWN(PIXELS_AT_ONCE) <= OWN(PIXELS) || OWN(pixel)(slot) < OWN(PIXELS);
}

// Finds the slots' pixels. `first` is the tile's first row and column in the image, and the depth
// for a plane of depth 0; deeper planes lie `depth_step` apart.
void OWN(locate)(index_t first_plane, ivec3 first, uint depth_step) {
  UNROLLED(slot, OWN(SLOTS)) {
    const uint pixel = OWN(pixel)(slot);
    const uint row = pixel % OWN(PLANE_PITCH) / OWN(ROW_PITCH);
    const uint column = pixel % OWN(PLANE_PITCH) % OWN(ROW_PITCH);
    const index_t plane = first_plane + (TILE_PLANES > 1 ? pixel / OWN(PLANE_PITCH) : 0);
    index_t image = plane;
    const uvec3 at = uvec3(first) + uvec3(take_depth(image) * depth_step, row, column);
    const uvec3 sizes = uvec3(args.OWN(sizes)[0], args.OWN(sizes)[1], args.OWN(sizes)[2]);
    const bool is_in_tile =
        all(lessThan(uvec3(pixel, row, column), uvec3(OWN(PIXELS), OWN(HEIGHT), OWN(LENGTH))));
    const bool exists = all(bvec3(is_in_tile, plane < args.planes, all(lessThan(at, sizes))));
    const index_t offset = image * args.OWN(strides)[0] + at.x * args.OWN(strides)[2] +
                           at.y * args.OWN(strides)[3] + at.z * args.OWN(strides)[4];
    OWN(offsets)[slot] = exists ? offset : OWN(OUTSIDE);
  }
}

// Starts the loads. Channels past a group's last repeat that one, and must not reach a result.
void OWN(fetch)(index_t group, index_t first_channel) {
  UNROLLED(piece, OWN(WIDTH) / OWN(LOAD_WIDTH)) {
    const index_t wanted = first_channel + OWN(vector)() * OWN(WIDTH) + piece * OWN(LOAD_WIDTH);
    const index_t channel =
        group * args.OWN(channels) + min(wanted, args.OWN(channels) - OWN(LOAD_WIDTH));
    UNROLLED(slot, OWN(SLOTS)) {
      const index_t offset = OWN(offsets)[slot];
      const index_t pixel = offset == OWN(OUTSIDE) ? index_t(0) : offset;
      OWN(words)
      [slot][piece] = load_words(IMAGE, pixel + channel * args.OWN(strides)[1], OWN(LOAD_WIDTH));
    }
  }
}

// Zero outside the image.
float OWN(value)(uint slot, uint lane) {
  const float loaded =
      decode_lane(IMAGE, OWN(words)[slot][lane / OWN(LOAD_WIDTH)], lane % OWN(LOAD_WIDTH));
  return OWN(offsets)[slot] == OWN(OUTSIDE) ? 0.0 : loaded;
}

#undef OWN
#undef IMAGE
