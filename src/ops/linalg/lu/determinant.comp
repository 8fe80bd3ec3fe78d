// The determinant from an LU factorisation. A team takes a matrix.
#include "ops/linalg/core/team.glsl"
#include "ops/linalg/lu/determinant.glsl"

#define TEAM_FUNCTION team_product
#define TEAM_STATE Product
#define TEAM_COMBINE multiply
#define TEAM_SHUFFLE(a, mask) Product(shuffle_xor(a.mantissa, mask), shuffle_xor(a.exponent, mask))
#include "ops/core/row_mapping/team_reduce.glsl"

void main() {
  find_task();
  Product product = Product(ONE, 0);
  for (index_t k = member; k < args.rows; k += TEAM) {
    const bool is_exchanged = load(pivots, ITEM(pivots, k)) != int(k) + 1;
    product = with_pivot(product, load(src, AT(src, k, k)), is_exchanged);
  }
  product = team_product(product);
  if (has_task && member == 0) store_determinant(product);
}
