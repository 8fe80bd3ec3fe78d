// A mixed-radix Stockham transform of POINTS, with one read and one write of memory. A workgroup
// takes SIGNALS signals, and a team of TEAM threads holds each in its registers. In a stage, the
// team's members take turns at its butterflies; between stages they exchange values through shared
// memory, first the real parts and then the imaginary ones, which halves the room that takes.
//
// With IS_BLUESTEIN the signal is at most half as long. It is multiplied by a chirp, convolved with
// another by two such transforms, and multiplied again.
//
// stockham_source.cpp writes the butterflies, and STAGES as a list of the macros below. They are
// macros so that every loop has a literal bound.
#if !IS_BLUESTEIN
#define LENGTH uint(POINTS)
#endif
#include "ops/fft/signals.glsl"
#if IS_TWIDDLED
#include "ops/fft/roots.glsl"
#endif

#if IS_FOLDED
T fold_root(uint k) { return load(fold_twiddles, LENGTH + k); }
#endif

shared T_REAL exchanged[SHARED_CELLS];

struct Place {
  uint slot;  // which of the workgroup's signals
  uint member;
};

Place place_of(bool is_interleaved) {
  const uint thread = gl_LocalInvocationID.x;
  return is_interleaved ? Place(thread % SIGNALS, thread / SIGNALS)
                        : Place(thread / TEAM, thread % TEAM);
}

bool has_butterfly(Place place, uint radix, uint turn) {
  return (turn + 1) * TEAM <= POINTS / radix || place.member + turn * TEAM < POINTS / radix;
}

// A member that has none repeats the last, so that its loads need no branch.
uint butterfly_of(Place place, uint radix, uint turn) {
  return has_butterfly(place, radix, turn) ? place.member + turn * TEAM : POINTS / radix - 1;
}

// Shared memory has a gap after each run of positions, which avoids bank conflicts.
uint padded(uint position, uint run, uint gap) { return position + position / run * gap; }

#define TURNS(radix) ((POINTS / radix + TEAM - 1) / TEAM)
#define HELD(radix) (turn * radix + leg)

// Where a value lies in its signal, before the first stage or after the last.
#define POSITION(radix) (butterfly_of(place, radix, turn) + leg * (POINTS / radix))

// The second half of Bluestein's points is only padding.
#if IS_BLUESTEIN
#define SIGNAL_LEGS(radix) ((radix + 1) / 2)
#define CLAMPED(radix) min(POSITION(radix), LENGTH - 1)
#else
#define SIGNAL_LEGS(radix) radix
#define CLAMPED(radix) POSITION(radix)
#endif
#define FOR_SIGNAL(radix)      \
  UNROLLED(turn, TURNS(radix)) \
    UNROLLED(leg, SIGNAL_LEGS(radix))

#define BUTTERFLIES(radix, span, table)                                         \
  UNROLLED(turn, TURNS(radix)) {                                                \
    const uint column = butterfly_of(place, radix, turn) % span;                \
    T legs[radix];                                                              \
    UNROLLED(leg, radix) legs[leg] = values[HELD(radix)];                       \
    if (span > 1) {                                                             \
      UNROLLED(i, radix - 1) {                                                  \
        legs[i + 1] = times(legs[i + 1], load(table, (i + 1) * span + column)); \
      }                                                                         \
    }                                                                           \
    PASTE(butterfly_, radix)(legs);                                             \
    UNROLLED(leg, radix) values[HELD(radix)] = legs[leg];                       \
  }

#define EXCHANGE_PART(part, radix, span, next_radix, run, gap, pitch)                \
  barrier();                                                                         \
  UNROLLED(turn, TURNS(radix)) {                                                     \
    const uint butterfly = butterfly_of(writer, radix, turn);                        \
    const uint position = butterfly / span * (span * radix) + butterfly % span;      \
    const uint first = writer.slot * pitch + padded(position, run, gap);             \
    if (has_butterfly(writer, radix, turn)) {                                        \
      UNROLLED(leg, radix) exchanged[first + leg * span] = values[HELD(radix)].part; \
    }                                                                                \
  }                                                                                  \
  barrier();                                                                         \
  UNROLLED(turn, TURNS(next_radix)) {                                                \
    const uint butterfly = butterfly_of(place, next_radix, turn);                    \
    const uint first = place.slot * pitch + padded(butterfly, run, gap);             \
    UNROLLED(leg, next_radix) {                                                      \
      values[HELD(next_radix)].part =                                                \
          exchanged[first + leg * padded(POINTS / next_radix, run, gap)];            \
    }                                                                                \
  }

// The threads may take new places, which is how a transform also transposes.
#define EXCHANGE(radix, span, next_radix, run, gap, pitch, is_interleaved) \
  {                                                                        \
    const Place writer = place;                                            \
    place = place_of(is_interleaved != 0);                                 \
    EXCHANGE_PART(x, radix, span, next_radix, run, gap, pitch)             \
    EXCHANGE_PART(y, radix, span, next_radix, run, gap, pitch)             \
  }

// The transform back takes its radices in reverse, so it starts from the values that are held.
#define CONVOLVE(radix)                                                           \
  UNROLLED(turn, TURNS(radix))                                                    \
    UNROLLED(leg, radix) {                                                        \
      values[HELD(radix)] =                                                       \
          conjugate(times(values[HELD(radix)], load(response, POSITION(radix)))); \
    }

#define MIRROR_PART(part, radix)                                                         \
  barrier();                                                                             \
  FOR_SIGNAL(radix) {                                                                    \
    if (has_butterfly(place, radix, turn)) {                                             \
      exchanged[place.slot * MIRROR_PITCH + POSITION(radix)] = values[HELD(radix)].part; \
    }                                                                                    \
  }                                                                                      \
  barrier();                                                                             \
  FOR_SIGNAL(radix) {                                                                    \
    const uint opposite = min(LENGTH - POSITION(radix), LENGTH - 1);                     \
    mirrors[HELD(radix)].part = exchanged[place.slot * MIRROR_PITCH + opposite];         \
  }

// Gives each value its mirror. That of element 0 is not among them.
#define MIRROR(radix, mirror_of_first) \
  MIRROR_PART(x, radix)                \
  MIRROR_PART(y, radix)                \
  if (place.member == 0) mirrors[0] = mirror_of_first

index_t signal_of(Place place) { return group_index() * SIGNALS + place.slot; }

void load_signal(Place place, out T values[ELEMENTS]) {
  const index_t start = src_start(min(signal_of(place), args.signals - 1));
  T mirrors[ELEMENTS];
  UNROLLED(i, ELEMENTS) values[i] = mirrors[i] = T(0);
  FOR_SIGNAL(FIRST_RADIX) values[HELD(FIRST_RADIX)] = fetch(start, CLAMPED(FIRST_RADIX));
#if SRC_FORM == FORM_FOLDED
  const T nyquist = fetch(start, LENGTH);
  MIRROR(FIRST_RADIX, nyquist);
#else
  barrier();  // keeps a compiler from moving each load down to its use
#endif
  FOR_SIGNAL(FIRST_RADIX) {
    const uint k = CLAMPED(FIRST_RADIX);
    T value = decoded(k, values[HELD(FIRST_RADIX)], mirrors[HELD(FIRST_RADIX)]);
#if IS_BLUESTEIN
    value = times(value, load(chirp, k));
    value = POSITION(FIRST_RADIX) < LENGTH ? value : T(0);
#endif
    values[HELD(FIRST_RADIX)] = value;
  }
}

void store_signal(Place place, T values[ELEMENTS]) {
  const index_t signal = min(signal_of(place), args.signals - 1);
#if IS_BLUESTEIN
  FOR_SIGNAL(LAST_RADIX) {
    values[HELD(LAST_RADIX)] =
        times(conjugate(values[HELD(LAST_RADIX)]), load(chirp, CLAMPED(LAST_RADIX)));
  }
#endif
#if IS_TWIDDLED
  const uint column = uint(twiddle_index(signal));
  FOR_SIGNAL(LAST_RADIX) {
    values[HELD(LAST_RADIX)] = times(values[HELD(LAST_RADIX)], root(column * CLAMPED(LAST_RADIX)));
  }
#endif
  T mirrors[ELEMENTS];
  UNROLLED(i, ELEMENTS) mirrors[i] = T(0);
#if DST_FORM == FORM_FOLDED
  MIRROR(LAST_RADIX, values[0]);
#endif
  if (signal_of(place) >= args.signals) return;
  const index_t start = dst_start(signal);
  UNROLLED(turn, TURNS(LAST_RADIX)) {
    if (has_butterfly(place, LAST_RADIX, turn)) {
      UNROLLED(leg, SIGNAL_LEGS(LAST_RADIX)) {
        const uint k = POSITION(LAST_RADIX);
        if (IS_BLUESTEIN == 0 || k < LENGTH) {
          put(start, k, values[HELD(LAST_RADIX)], mirrors[HELD(LAST_RADIX)]);
        }
      }
    }
  }
#if DST_FORM == FORM_FOLDED
  if (place.member == 0) put_nyquist(start, values[0]);
#endif
}

void main() {
  Place place = place_of(SRC_IS_INTERLEAVED != 0);
  T values[ELEMENTS];
  load_signal(place, values);
  STAGES
  store_signal(place, values);
}
