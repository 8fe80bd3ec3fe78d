// Cuppen's method, with Gu and Eisenstat's eigenvectors. The matrix is torn into equal leaves,
// which Jacobi's method solves. Each level then merges all pairs of neighbours at once: four small
// kernels solve the rank-one update, and a GEMM applies its eigenvectors. See merge.glsl.
#include <bit>

#include "ops/gemm/gemm.h"
#include "ops/linalg/spectral/jacobi/jacobi.h"
#include "ops/linalg/spectral/tridiagonal/tridiagonal.h"

namespace pumice::ops::spectral {
namespace {

// The numbers that a merge keeps for each row. merge.glsl describes them.
enum class Field : uint8_t {
  kCoupling,
  kValue,
  kPole,
  kZ,
  kWeight,
  kEarlierSquares,
  kGroupSquares,
  kNextPole,
  kOrigin,
  kOffset,
  kCorrectedZ,
  kCount
};

class Solver {
 public:
  // The matrices are padded to `padded` rows.
  Solver(Device& device, DType dtype, int64_t batch, int64_t padded)
      : device_(device),
        dtype_(dtype),
        padded_(padded),
        rows_(batch * padded),
        fields_(device, dtype, {static_cast<int64_t>(Field::kCount), rows_}),
        exponents_(device, DType::kInt32, {batch}) {}

  // Returns the leaves' eigenvectors, as [leaves, size, size].
  Scratch solve_leaves(const Tridiagonal& t, int64_t size) const {
    const int64_t count = rows_ / size;
    const Scratch leaves(device_, dtype_, {count, size, size});
    Launch(device_, "ops/linalg/spectral/tridiagonal/tear.comp")
        .compute_in(dtype_)
        .read("diagonal", t.diagonal())
        .read("off_diagonal", t.off_diagonal())
        .write("leaves", leaves.view())
        .write("couplings", field(Field::kCoupling))
        .write("exponents", exponents_.view())
        .set_int("n", t.diagonal().sizes[1])
        .set_int("padded", padded_)
        .set_int("size", size)
        .run_groups(rows_ / padded_);

    Scratch vectors(device_, dtype_, {count, size, size});
    const Scratch unused_info(device_, DType::kInt32, {count});
    const View values = View::contiguous(field(Field::kValue).data, dtype_, {count, size});
    jacobi_eigh(device_, {leaves.view(), true}, {values, vectors.view(), unused_info.view()});
    return vectors;
  }

  // From the eigenvectors of blocks to those of their pairs. The last merge finds only as many as
  // `results` has room for, and writes their eigenvalues there.
  Scratch merge(const View& vectors, const View& results) const {
    const int64_t blocks = vectors.sizes[0];
    const int64_t half = vectors.sizes[1];
    const int64_t size = 2 * half;
    const bool is_last = size == padded_;
    const int64_t wanted = is_last ? results.sizes[1] : size;
    deflate(vectors, size);
    solve_secular_equations(size);
    correct_z(size);

    // The update's eigenvectors, each split into the parts that the two blocks multiply.
    const Scratch update(device_, dtype_, {blocks, wanted, half});
    Launch launch(device_, "ops/linalg/spectral/tridiagonal/update_vectors.comp");
    launch.read("poles", field(Field::kPole))
        .read("zs", field(Field::kZ))
        .read("corrected_zs", field(Field::kCorrectedZ))
        .read("earlier_squares", field(Field::kEarlierSquares))
        .read("origins", field(Field::kOrigin))
        .read("offsets", field(Field::kOffset))
        .read("exponents", exponents_.view())
        .write("values", is_last ? results : field(Field::kValue))
        .write("vectors", update.view())
        .set_int("wanted", wanted)
        .set_int("is_last", is_last ? 1 : 0);
    run_teams(launch, size, 2);

    Scratch merged(device_, dtype_, {blocks / 2, size, wanted});
    const View by_blocks = View::contiguous(merged.view().data, dtype_, {blocks, half, wanted});
    run_gemm(device_, {.a = {vectors}, .b = {update.view()}, .k = half, .out = {by_blocks}});
    return merged;
  }

 private:
  View field(Field which) const { return fields_.view().selected(0, static_cast<int64_t>(which)); }

  void deflate(const View& vectors, int64_t size) const {
    Launch launch(device_, "ops/linalg/spectral/tridiagonal/deflate.comp");
    launch.read("vectors", vectors)
        .read("values", field(Field::kValue))
        .read("couplings", field(Field::kCoupling))
        .write("poles", field(Field::kPole))
        .write("zs", field(Field::kZ))
        .write("weights", field(Field::kWeight))
        .write("earlier_squares", field(Field::kEarlierSquares))
        .write("group_squares", field(Field::kGroupSquares))
        .write("next_poles", field(Field::kNextPole));
    run_teams(launch, size, 1);
  }

  void solve_secular_equations(int64_t size) const {
    Launch launch(device_, "ops/linalg/spectral/tridiagonal/secular_roots.comp");
    launch.read("poles", field(Field::kPole))
        .read("weights", field(Field::kWeight))
        .read("next_poles", field(Field::kNextPole))
        .write("origins", field(Field::kOrigin))
        .write("offsets", field(Field::kOffset));
    run_teams(launch, size, 8 * bytes_of(dtype_));
  }

  void correct_z(int64_t size) const {
    Launch launch(device_, "ops/linalg/spectral/tridiagonal/correct_z.comp");
    launch.read("poles", field(Field::kPole))
        .read("zs", field(Field::kZ))
        .read("weights", field(Field::kWeight))
        .read("group_squares", field(Field::kGroupSquares))
        .read("origins", field(Field::kOrigin))
        .read("offsets", field(Field::kOffset))
        .write("corrected_zs", field(Field::kCorrectedZ));
    run_teams(launch, size, 1);
  }

  // Runs a team for each row, which makes so many passes over the rows of its merge.
  void run_teams(Launch& launch, int64_t size, int64_t passes) const {
    constexpr int64_t kMaxTeam = 32;
    constexpr int64_t kMinTermsPerThread = 8;
    constexpr int64_t kOperationsPerTerm = 32;
    const int64_t team = std::min(kMaxTeam, power_of_two_within(size / kMinTermsPerThread));
    launch.compute_in(dtype_)
        .use_subgroups()
        .set_int("team_bits", std::countr_zero(static_cast<uint64_t>(team)))
        .set_int("spacing_bits", 0)
        .set_divisor("size", size)
        .set_index("rows", rows_)
        .arithmetic(rows_ * size * passes * kOperationsPerTerm)
        .run_threads(rows_ * team);
  }

  Device& device_;
  DType dtype_;
  int64_t padded_;
  int64_t rows_;  // of all the matrices
  Scratch fields_;
  Scratch exponents_;
};

}  // namespace

OwnedView divide_and_conquer(Device& device, const Tridiagonal& t, const View& values) {
  const int64_t n = t.diagonal().sizes[1];
  expect(n > kAlwaysFitsJacobi, "divide and conquer needs more than one leaf");
  const int64_t leaves = power_of_two_from(divide_up(n, kAlwaysFitsJacobi));
  const int64_t leaf_size = divide_up(n, leaves);
  const Solver solver(device, values.dtype, values.sizes[0], leaves * leaf_size);
  Scratch vectors = solver.solve_leaves(t, leaf_size);
  for (int64_t blocks = leaves; blocks > 1; blocks /= 2) {
    vectors = solver.merge(vectors.view(), values);
  }
  const View unpadded = vectors.view().narrowed(1, 0, n);
  return {std::move(vectors), unpadded};
}

}  // namespace pumice::ops::spectral
