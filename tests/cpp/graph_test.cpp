#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "graph/ir/expression.h"
#include "graph/planner/arena.h"
#include "graph/serialization/zip.h"
#include "ops/core/layout.h"

namespace pumice::graph {
namespace {

using ops::Dims;
using ops::View;

int64_t evaluate(std::string_view text, int64_t symbol = 0) {
  std::vector<std::string> symbols;
  return Expression::parse(text, symbols).evaluate_whole({&symbol, 1});
}

TEST(Expression, DoesArithmeticAsPythonDoes) {
  EXPECT_EQ(evaluate("Add(Mul(Integer(2), Symbol('s0', positive=True)), Integer(-1))", 5), 9);
  EXPECT_EQ(evaluate("FloorDiv(Integer(-7), Integer(2))"), -4);
  EXPECT_EQ(evaluate("PythonMod(Integer(-7), Integer(3))"), 2);
  EXPECT_EQ(evaluate("TruncToInt(Mul(Float('1.5', precision=53), ToFloat(Symbol('n'))))", 7), 10);
  EXPECT_EQ(evaluate("Mul(Rational(1, 2), Symbol('n'))", 6), 3);
  EXPECT_EQ(evaluate("floor(Mul(Rational(1, 49), Symbol('n')))", 49), 1);
  EXPECT_EQ(evaluate("Add(Pow(Integer(2), Integer(60)), Integer(1))"), (int64_t{1} << 60) + 1);
}

TEST(Expression, RefusesWhatIsMalformedOrUndefined) {
  for (const char* text :
       {"", "Add(1)", "Add(1, 2", "1 2", "Exec(1)", "Mod(1, 0)", "Rational(1, 2)",
        "Mul(4294967296, 4294967296)", "Integer(99999999999999999999)"}) {
    EXPECT_THROW(evaluate(text), Error) << text;
  }
}

TEST(Zip, ChecksumIsCrc32) {
  EXPECT_EQ(crc32_of("123456789"), 0xCBF43926);
  EXPECT_EQ(crc32_of("6789", crc32_of("12345")), 0xCBF43926);
  EXPECT_EQ(crc32_combine(crc32_of("1234"), crc32_of("56789"), 5), 0xCBF43926);
}

TEST(Arena, KeepsApartWhatIsAliveTogether) {
  std::mt19937 random(0);
  for (int round = 0; round < 200; ++round) {
    std::vector<Lifetime> all;
    for (int i = 0; i < 30; ++i) {
      const auto first = static_cast<int>(random() % 20);
      all.push_back({static_cast<int64_t>(1 + random() % 1000), first,
                     first + static_cast<int>(random() % 4)});
    }
    const int64_t limit = round % 2 == 0 ? 1500 : 1000000;
    const Arena arena = lay_out(all, 64, limit);
    const std::vector<int64_t>& buffers = arena.buffer_bytes;
    EXPECT_EQ(buffers.size() > 1, round % 2 == 0);
    EXPECT_LE(std::ranges::max(buffers), limit);
    EXPECT_GE(std::reduce(buffers.begin(), buffers.end()), largest_live_set(all));
    for (size_t i = 0; i < all.size(); ++i) {
      const auto [buffer, offset] = arena.places[i];
      EXPECT_EQ(offset % 64, 0);
      EXPECT_LE(offset + all[i].bytes, buffers[buffer]);
      for (size_t j = 0; j < i; ++j) {
        const Arena::Place& other = arena.places[j];
        EXPECT_TRUE(all[i].last < all[j].first || all[j].last < all[i].first ||
                    buffer != other.buffer || offset + all[i].bytes <= other.offset ||
                    other.offset + all[j].bytes <= offset);
      }
    }
  }
}

TEST(Arena, AResidualNetworkLeavesNoGaps) {
  std::vector<Lifetime> all;
  for (int first = 0; first < 16; first += 4) {
    all.push_back({512, first, first + 4});
    all.push_back({768, first + 2, first + 3});
  }
  EXPECT_EQ(lay_out(all, 64, 1 << 20).buffer_bytes, std::vector<int64_t>{largest_live_set(all)});
}

// The offset of each element, in row-major order.
std::vector<int64_t> offsets_of(const View& view) {
  std::vector<int64_t> offsets;
  for (int64_t place = 0; place < view.count(); ++place) {
    auto offset = static_cast<int64_t>(view.data.offset());
    for (int64_t dim = view.rank() - 1, rest = place; dim >= 0; rest /= view.sizes[dim--]) {
      offset += rest % view.sizes[dim] * view.strides[dim];
    }
    offsets.push_back(offset);
  }
  return offsets;
}

TEST(Layout, AReindexedViewPicksTheMatchingElements) {
  std::mt19937 random(0);
  const auto below = [&](int64_t bound) { return static_cast<int64_t>(random() % bound); };
  int found = 0;
  for (int round = 0; round < 20000; ++round) {
    const Dims sizes{1 + below(4), 1 + below(4), 1 + below(4)};
    Dims order = ops::row_major(3);
    std::shuffle(order.begin(), order.end(), random);
    const View from = ops::dense({}, DType::kUInt8, sizes, order);
    const View view{{}, DType::kUInt8, sizes, {below(9), below(5), below(3)}};
    const View to{gpu::Pointer() + below(5),
                  DType::kUInt8,
                  {1 + below(4), 1 + below(4)},
                  {below(9), below(3)}};
    if (offsets_of(to).back() >= from.count()) continue;
    const std::optional<View> result = ops::reindexed(view, from, to);
    if (!result) continue;
    ++found;
    const std::vector<int64_t> stored = offsets_of(from);
    std::vector<int64_t> expected;
    for (const int64_t offset : offsets_of(to)) {
      expected.push_back(offsets_of(view)[std::ranges::find(stored, offset) - stored.begin()]);
    }
    ASSERT_EQ(offsets_of(*result), expected);
  }
  EXPECT_GT(found, 2000);
}

}  // namespace
}  // namespace pumice::graph
