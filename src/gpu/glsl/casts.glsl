// Casts that a device's own instructions would get wrong, by taking a float32 denormal for zero.

bool is_nonzero(float x) { return (floatBitsToUint(x) & 0x7FFFFFFFu) != 0; }
bool is_nonzero(int x) { return x != 0; }
bool is_nonzero(uint x) { return x != 0; }
bool is_nonzero(int64_t x) { return x != 0; }
bool is_nonzero(uint64_t x) { return x != 0; }

#ifdef USES_float64
bool is_nonzero(double x) { return (unpackDouble2x32(x).x | unpackDouble2x32(x).y << 1) != 0; }

// The last bit of 2^-97 is worth 2^-149, as is that of a float32 denormal. So the low word of their
// sum holds the denormal's bits.
const uint DENORMAL_CARRIER_HIGH_WORD = 1023 - 97 << 20;
#define DENORMAL_CARRIER packDouble2x32(uvec2(0, DENORMAL_CARRIER_HIGH_WORD))

double to_double(float x) {
  const uint bits = floatBitsToUint(x) & 0x7FFFFFFFu;
  precise double tiny = packDouble2x32(uvec2(bits, DENORMAL_CARRIER_HIGH_WORD)) - DENORMAL_CARRIER;
  return bits == 0 || bits >= 0x800000u ? double(x) : floatBitsToInt(x) < 0 ? -tiny : tiny;
}

float to_float(double x) {
  precise double carried = abs(x) + DENORMAL_CARRIER;
  const uvec2 words = unpackDouble2x32(carried);
  const bool is_tiny = words.y == DENORMAL_CARRIER_HIGH_WORD && words.x <= 0x800000u;
  return is_tiny ? uintBitsToFloat(words.x | unpackDouble2x32(x).y & 0x80000000u) : float(x);
}

double to_double(double x) { return x; }
double to_double(int x) { return double(x); }
double to_double(uint x) { return double(x); }
double to_double(int64_t x) { return double(x); }
double to_double(uint64_t x) { return double(x); }

float to_float(float x) { return x; }
float to_float(int x) { return float(x); }
float to_float(uint x) { return float(x); }
float to_float(int64_t x) { return float(x); }
float to_float(uint64_t x) { return float(x); }
#else
#define to_float(x) float(x)
#endif
