// A decoder for rows, or groups, that are not whole packs. It loads each weight only as it is used,
// by load_weight(row, k). Past the end of a row it gives zeros.
const uint RUN_DISTANCE = RUN;

#define Pack uvec4

Pack load_pack(index_t row, index_t k) {
  return uvec4(unpackUint2x32(uint64_t(row)), unpackUint2x32(uint64_t(k)));
}

Run decode_run(Pack pack, uint run) { return Run(pack + uvec4(0, 0, run * RUN, 0), 1, 0); }

float code_in(uvec4 place, uint i) {
  const index_t k = index_t(packUint2x32(place.zw)) + i;
  const float weight = load_weight(index_t(packUint2x32(place.xy)), min(k, args.row_length - 1));
  return k < args.row_length ? weight : 0;
}
