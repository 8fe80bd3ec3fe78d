#include "ops/sorting/sort/sort.h"

#include <bit>
#include <cmath>
#include <limits>
#include <memory>

#include "gpu/base/arithmetic.h"
#include "ops/core/loop_nest.h"

namespace pumice::ops {
namespace {

// A tile is kItems key-index pairs for each thread. Both are powers of two.
constexpr int64_t kThreads = 256;
constexpr int64_t kItems = 8;

// Where top-k keeps only this fraction of a tile, sorting the survivors again beats merging them.
constexpr int64_t kMinShrinkage = 4;

constexpr int64_t kOperationsPerPair = 400;

// Sorting by rank takes a comparison for each two pairs of a row. It is only for as many workgroups
// as a compute unit runs at once.
constexpr int64_t kMaxRankGroupsPerUnit = 4;

// A multiway merge does more work than two-way passes do, in fewer dispatches. So a pass may take
// only this many probes: enough for one row of 2^18, or more on a large device.
constexpr int64_t kMaxProbes = 40'000'000;
constexpr int64_t kMaxProbesPerUnit = 500'000;
constexpr int64_t kMaxWays = 256;
constexpr int64_t kOperationsPerProbe = 8;

int64_t ceil_log2(int64_t value) { return std::bit_width(static_cast<uint64_t>(value - 1)); }

// What is left of a row if each run of `run_length` keeps only its first `top_k`.
int64_t count_survivors(int64_t length, int64_t run_length, int64_t top_k) {
  return length / run_length * std::min(run_length, top_k) + std::min(length % run_length, top_k);
}

// What sort_keys.glsl must know to turn the bits of a dtype into a key.
struct Encoding {
  uint64_t sign_bit = 0;  // 0 for an unsigned type
  uint64_t infinity = 0;  // 0 for an integer
};

Encoding encoding_of(DType dtype) {
  const uint64_t sign_bit = uint64_t{1} << (8 * bytes_of(real_of(dtype)) - 1);
  if (dtype == DType::kFloat16) return {sign_bit, 0x7C00};
  if (dtype == DType::kBFloat16) return {sign_bit, 0x7F80};
  if (dtype == DType::kFloat32) return {sign_bit, 0x7F800000};
  if (dtype == DType::kFloat64) return {sign_bit, 0x7FF0000000000000};
  if (is_float(real_of(dtype))) fail<Unsupported>("sort has no kernel for ", name_of(dtype));
  return {dtype == DType::kBool || dtype == bits_of(dtype) ? 0 : sign_bit};
}

// Rows of keys between passes, with the positions that they came from.
struct KeyIndexRows {
  KeyIndexRows(Device& device, DType key, int64_t rows, int64_t length)
      : keys(device, key, {rows, length}), positions(device, DType::kUInt32, {rows, length}) {}

  int64_t length() const { return keys.view().sizes[1]; }

  Scratch keys;
  Scratch positions;
};

class Sorter {
 public:
  Sorter(Device& device, const View& in, int dim, Direction direction, const View& values,
         const View& positions)
      : device_(device),
        in_(in),
        values_(values),
        positions_(positions),
        rows_(std::array{in.selected(dim, 0), values.selected(dim, 0), positions.selected(dim, 0)}),
        encoding_(encoding_of(in.dtype)),
        key_(bytes_of(in.dtype) == 8 ? DType::kUInt64 : DType::kUInt32),
        direction_(direction),
        dim_(dim),
        top_k_(values.sizes[dim]) {
    // Merging needs a few shared words besides the tile.
    const gpu::Capabilities& limits = device.capabilities();
    while (threads_ > limits.threads || tile() * (bytes_of(key_) + 4) >= limits.shared_bytes) {
      threads_ /= 2;
    }
  }

  void run() const {
    if (prefers_ranks()) return sort_by_rank();
    if (const std::optional<int64_t> ways = choose_ways()) return sort_multiway(*ways);
    sort_two_way();
  }

 private:
  int64_t tile() const { return threads_ * kItems; }

  // The padded length of a row, or of a tile of one.
  int64_t span_bits_of(int64_t length) const {
    return ceil_log2(std::clamp(length, kItems, tile()));
  }

  bool prefers_ranks() const {
    const int64_t span = int64_t{1} << span_bits_of(in_.sizes[dim_]);
    const int64_t groups = kMaxRankGroupsPerUnit * device_.capabilities().compute_units;
    return span <= threads_ && rows_.count() * span <= groups * threads_;
  }

  // How many runs a multiway merge should take at once, if that saves a dispatch at a fair price.
  std::optional<int64_t> choose_ways() const {
    const int64_t runs = divide_up(in_.sizes[dim_], tile());
    const int64_t kept = std::min(top_k_, tile());
    const int64_t survivors = count_survivors(in_.sizes[dim_], tile(), top_k_);
    const int64_t other_passes = survivors <= tile()              ? 1
                                 : kept * kMinShrinkage <= tile() ? 2
                                                                  : ceil_log2(runs);
    const int64_t max_probes =
        std::max(kMaxProbes, kMaxProbesPerUnit * device_.capabilities().compute_units);
    for (int64_t passes = 1; passes <= 2 && passes < other_passes; ++passes) {
      const int64_t ways =
          passes == 1 ? runs : std::llround(std::ceil(std::sqrt(static_cast<double>(runs))));
      const int64_t probes = (ways - 1) * ceil_log2(kept + 1);
      if (ways <= kMaxWays && rows_.count() * survivors <= max_probes / probes) return ways;
    }
    return std::nullopt;
  }

  void sort_multiway(int64_t ways) const {
    int64_t run = std::min(top_k_, tile());
    std::unique_ptr<KeyIndexRows> pairs = make_pairs(count_survivors(in_.sizes[dim_], tile(), run));
    sort_tiles(nullptr, pairs.get(), run);
    while (pairs->length() > run * ways) {
      std::unique_ptr<KeyIndexRows> merged =
          make_pairs(count_survivors(pairs->length(), run * ways, top_k_));
      merge_by_rank(*pairs, merged.get(), run, ways);
      pairs = std::move(merged);
      run = std::min(run * ways, top_k_);
    }
    merge_by_rank(*pairs, nullptr, run, divide_up(pairs->length(), run));
  }

  void sort_two_way() const {
    std::unique_ptr<KeyIndexRows> pairs;
    int64_t length = in_.sizes[dim_];
    while (length > tile() && top_k_ * kMinShrinkage <= tile()) {
      length = count_survivors(length, tile(), top_k_);
      std::unique_ptr<KeyIndexRows> survivors = make_pairs(length);
      sort_tiles(pairs.get(), survivors.get(), top_k_);
      pairs = std::move(survivors);
    }
    if (length <= tile()) return sort_tiles(pairs.get(), nullptr, tile());

    pairs = make_pairs(length);
    sort_tiles(nullptr, pairs.get(), tile());
    for (int64_t run = tile(); run < length; run *= 2) {
      std::unique_ptr<KeyIndexRows> merged = 2 * run < length ? make_pairs(length) : nullptr;
      merge_runs(*pairs, merged.get(), run);
      pairs = std::move(merged);
    }
  }

  std::unique_ptr<KeyIndexRows> make_pairs(int64_t length) const {
    return std::make_unique<KeyIndexRows>(device_, key_, rows_.count(), length);
  }

  // Binds what sort_keys.glsl needs. A pass reads the input where `from` is null, and writes the
  // results where `to` is.
  Launch& bind(Launch& launch, const KeyIndexRows* from, const KeyIndexRows* to) const {
    launch.threads(threads_)
        .compute_in(key_)
        .define("ITEMS", kItems)
        .define("IS_FIRST", from == nullptr)
        .define("IS_LAST", to == nullptr)
        .set_index("row_length", from != nullptr ? from->length() : in_.sizes[dim_]);
    const DType bits = bits_of(in_.dtype);
    if (from == nullptr || to == nullptr) {
      launch.read("src", in_.as(bits))
          .set_value("sign_bit", static_cast<int64_t>(encoding_.sign_bit))
          .set_value("infinity", static_cast<int64_t>(encoding_.infinity))
          .set_value("flip", direction_ == Direction::kDescending ? -1 : 0)
          .set_divisors("row_sizes", rows_.sizes())
          .set_indices("src_row_strides", rows_.strides(0))
          .set_index("src_stride", in_.strides[dim_]);
    }
    if (from != nullptr) {
      launch.read("src_keys", from->keys.view()).read("src_positions", from->positions.view());
    }
    if (to != nullptr) {
      return launch.write("dst_keys", to->keys.view())
          .write("dst_positions", to->positions.view())
          .set_index("dst_length", to->length());
    }
    return launch.write("dst", values_.as(bits))
        .write("dst_positions", positions_)
        .allow_fusion()
        .set_indices("dst_row_strides", rows_.strides(1))
        .set_index("dst_stride", values_.strides[dim_])
        .set_indices("dst_positions_row_strides", rows_.strides(2))
        .set_index("dst_positions_stride", positions_.strides[dim_]);
  }

  void sort_by_rank() const {
    const int64_t span_bits = span_bits_of(in_.sizes[dim_]);
    Launch launch(device_, "ops/sorting/sort/sort_by_rank.comp");
    bind(launch, nullptr, nullptr)
        .set_int("top_k", top_k_)
        .set_int("span_bits", span_bits)
        .set_index("row_count", rows_.count())
        .run_threads(rows_.count() << span_bits);
  }

  // The sorted tiles of a row are written `spacing` apart.
  void sort_tiles(const KeyIndexRows* from, const KeyIndexRows* to, int64_t spacing) const {
    const int64_t length = from != nullptr ? from->length() : in_.sizes[dim_];
    const int64_t span_bits = span_bits_of(length);
    const int64_t tiles = divide_up(length, tile());
    const int64_t groups = divide_up(rows_.count(), tile() >> span_bits) * tiles;
    Launch launch(device_, "ops/sorting/sort/sort_tiles.comp");
    bind(launch, from, to)
        .set_int("top_k", std::min(top_k_, tile()))
        .set_int("spacing", spacing)
        .set_int("span_bits", span_bits)
        .set_int("is_across", rows_.count() > 1 && rows_.strides(0)[0] < in_.strides[dim_])
        .set_divisor("tiles", tiles)
        .set_index("row_count", rows_.count())
        .arithmetic(groups * tile() * kOperationsPerPair)
        .run_groups(groups);
  }

  void merge_runs(const KeyIndexRows& from, const KeyIndexRows* to, int64_t run) const {
    const int64_t tiles = divide_up(from.length(), tile());
    Launch launch(device_, "ops/sorting/sort/merge_runs.comp");
    bind(launch, &from, to)
        .set_int("top_k", top_k_)
        .set_int("run_bits", ceil_log2(run))
        .set_divisor("tiles", tiles)
        .run_groups(rows_.count() * tiles);
  }

  void merge_by_rank(const KeyIndexRows& from, const KeyIndexRows* to, int64_t run,
                     int64_t ways) const {
    const int64_t count = rows_.count() * from.length();
    const int64_t team_bits = ceil_log2(divide_up(ways - 1, kItems));
    Launch launch(device_, "ops/sorting/sort/merge_by_rank.comp");
    bind(launch, &from, to)
        .set_int("top_k", std::min(top_k_, run * ways))
        .set_int("run_length", run)
        .set_int("ways", ways)
        .set_int("team_bits", team_bits)
        .set_divisor("pairs_per_row", from.length())
        .set_index("count", count)
        .arithmetic(count * ways * ceil_log2(run + 1) * kOperationsPerProbe)
        .run_threads(count << team_bits);
  }

  Device& device_;
  const View& in_;
  const View& values_;
  const View& positions_;
  LoopNest rows_;
  Encoding encoding_;
  DType key_;
  Direction direction_;
  int dim_;
  int64_t top_k_;
  int64_t threads_ = kThreads;
};

}  // namespace

void sort(Device& device, const View& in, int dim, Direction direction, const View& values,
          const View& positions) {
  if (values.count() == 0 && positions.count() == 0) return;
  expect(values.dtype == in.dtype && values.sizes == positions.sizes &&
             values.rank() == in.rank() && values.sizes[dim] <= in.sizes[dim] &&
             values.sizes == in.narrowed(dim, 0, values.sizes[dim]).sizes,
         "sort's results do not fit its input");
  if (in.sizes[dim] > std::numeric_limits<int32_t>::max()) {
    fail<Unsupported>("sort has no kernel for rows of ", in.sizes[dim], " elements");
  }
  Sorter(device, in, dim, direction, values, positions).run();
}

}  // namespace pumice::ops
