#include "ops/fft/stockham_source.h"

#include <map>
#include <mutex>
#include <numeric>
#include <set>
#include <tuple>
#include <vector>

#include "ops/fft/butterfly.h"

namespace pumice::ops::fft {
namespace {

constexpr int64_t kMaxBanks = 32;  // of 4 bytes
constexpr int64_t kSampledThreads =
    128;  // the rest of a workgroup meets the banks much as these do

// Each signal has `pitch` cells, with a gap after each run of positions.
struct Padding {
  int64_t run;
  int64_t gap;
  int64_t pitch;
};

// The first access of each thread on one side of an exchange. Its others are at equal distances.
struct Accesses {
  bool is_interleaved;
  int64_t radix;
  int64_t span;  // butterfly j starts at j / span * span * radix + j % span
};

class Writer {
 public:
  explicit Writer(const Tiling& tiling)
      : tiling_(tiling), banks_(kMaxBanks * 4 / bytes_of(real_of(tiling.dtype))) {}

  void add_stages(const Dims& radices, const char* table, bool ends_in_dst) {
    const Interleaving interleaving = tiling_.interleaving;
    int64_t span = 1;
    for (int stage = 0; stage < radices.size(); span *= radices[stage++]) {
      const int64_t radix = radices[stage];
      stages_ += concat(" BUTTERFLIES(", radix, ", ", span, ", ", table, ')');
      if (stage + 1 == radices.size()) break;
      const int64_t next = radices[stage + 1];
      const bool is_interleaved =
          ends_in_dst && stage + 2 == radices.size() ? interleaving.dst : interleaving.src;
      const Padding padding = pad(span * radix, {interleaving.src, radix, span},
                                  {is_interleaved, next, tiling_.points});
      stages_ += concat(" EXCHANGE(", radix, ", ", span, ", ", next, ", ", padding.run, ", ",
                        padding.gap, ", ", padding.pitch, ", ", is_interleaved, ')');
    }
  }

  void add_convolution() { stages_ += concat(" CONVOLVE(", tiling_.radices.back(), ')'); }

  void add_mirror(bool is_interleaved, int64_t radix) {
    const Accesses in_order{is_interleaved, radix, tiling_.points};
    define("MIRROR_PITCH", pad(tiling_.points, in_order, in_order).pitch);
  }

  template <class Value>
  void define(const char* name, const Value& value) {
    text_ += concat("#define ", name, ' ', value, '\n');
  }

  std::string finish() {
    define("SHARED_CELLS", cells_);
    define("STAGES", stages_);
    for (const int64_t radix : std::set(tiling_.radices.begin(), tiling_.radices.end())) {
      text_ += butterfly_source(radix, tiling_.dtype);
    }
    return text_;
  }

 private:
  // How many cycles the sampled threads' access takes.
  int64_t cycles(const Accesses& accesses, const Padding& padding) const {
    const int64_t threads = std::min(kSampledThreads, tiling_.team * tiling_.signals);
    int64_t total = 0;
    for (int64_t first = 0; first < threads; first += banks_) {
      std::array<int64_t, kMaxBanks> hits{};
      for (int64_t thread = first; thread < std::min(first + banks_, threads); ++thread) {
        const bool across = accesses.is_interleaved;
        const int64_t slot = across ? thread % tiling_.signals : thread / tiling_.team;
        const int64_t member = across ? thread / tiling_.signals : thread % tiling_.team;
        if (member >= tiling_.points / accesses.radix) continue;
        const int64_t column = member % accesses.span;
        const int64_t position = (member - column) * accesses.radix + column;
        ++hits[(slot * padding.pitch + position + position / padding.run * padding.gap) % banks_];
      }
      total += std::ranges::max(hits);
    }
    return total;
  }

  // A run is whole blocks of a writer's outputs, and divides the distance between a reader's
  // inputs. So the gaps leave each thread's accesses equally spaced.
  Padding pad(int64_t block, const Accesses& writes, const Accesses& reads) {
    const int64_t points = tiling_.points;
    Padding best{block, 0, points};
    const auto rank = [&](const Padding& padding) {
      return std::pair(cycles(writes, padding) + cycles(reads, padding), padding.pitch);
    };
    auto best_rank = rank(best);
    const int64_t max_pitch =
        std::min(tiling_.max_cells / tiling_.signals, points + points / 4 + 1);
    const int64_t max_tail = tiling_.signals > 1 ? banks_ - 1 : 0;
    for (const int64_t run : std::set{block, std::lcm(block, banks_)}) {
      const int64_t max_gap = points / reads.radix % run == 0 ? banks_ - 1 : 0;
      for (int64_t gap = 0; gap <= max_gap; ++gap) {
        const int64_t least = points + points / run * gap;
        for (int64_t pitch = least; pitch <= std::min(least + max_tail, max_pitch); ++pitch) {
          const Padding trial{run, gap, pitch};
          if (const auto trial_rank = rank(trial); trial_rank < best_rank) {
            best = trial;
            best_rank = trial_rank;
          }
        }
      }
    }
    cells_ = std::max(cells_, best.pitch * tiling_.signals);
    return best;
  }

  const Tiling& tiling_;
  int64_t banks_;
  int64_t cells_ = 1;
  std::string stages_;
  std::string text_;
};

std::string write_source(const Tiling& tiling, bool is_bluestein, bool folds_src, bool folds_dst) {
  const Dims& radices = tiling.radices;
  const int64_t last_radix = is_bluestein ? radices[0] : radices.back();
  Writer writer(tiling);
  writer.define("FIRST_RADIX", radices[0]);
  writer.define("LAST_RADIX", last_radix);
  writer.add_stages(radices, "twiddles", /*ends_in_dst=*/!is_bluestein);
  if (is_bluestein) {
    writer.add_convolution();
    writer.add_stages(radices.reversed(), "reversed_twiddles", /*ends_in_dst=*/true);
  }
  if (folds_src) writer.add_mirror(tiling.interleaving.src, radices[0]);
  if (folds_dst) writer.add_mirror(tiling.interleaving.dst, last_radix);
  return writer.finish();
}

}  // namespace

gpu::Name stockham_source(const Tiling& tiling, const Transform& transform) {
  const bool is_bluestein = tiling.points != transform.length;
  const bool folds_src = transform.src.form == Form::kFolded;
  const bool folds_dst = transform.dst.form == Form::kFolded;
  static std::mutex mutex;
  static std::map<std::tuple<const Tiling*, bool, bool, bool>, gpu::Name> known;
  const std::tuple key(&tiling, is_bluestein, folds_src, folds_dst);
  const std::lock_guard lock(mutex);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  const std::string text = write_source(tiling, is_bluestein, folds_src, folds_dst);
  return known.emplace(key, gpu::Name::interned(text)).first->second;
}

}  // namespace pumice::ops::fft
