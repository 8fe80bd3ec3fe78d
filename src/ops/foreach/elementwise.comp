// An elementwise _foreach_ operator, by multi-tensor apply. It writes EXPRESSION to list number
// RESULT. The operands a to e are the lists that are read, then `tensor`, then the scalars.
#include "ops/foreach/multi_tensor_apply.glsl"

const uint MAX_OPERANDS = 5;
T operands[MAX_OPERANDS];

void apply(inout T x[LISTS]) {
  UNROLLED(i, INPUTS) operands[i] = x[i];
  const T a = operands[0], b = operands[1], c = operands[2], d = operands[3], e = operands[4];
  precise T result = T(EXPRESSION);
  x[RESULT] = result;
}

void main() {
  find_row();
#if HAS_TENSOR
  operands[INPUTS] = T(load(tensor, 0));
#endif
#if SCALARS > 0
  operands[INPUTS + HAS_TENSOR] = value_cell(first_scalar);
#endif
#if SCALARS > 1
  operands[INPUTS + HAS_TENSOR + 1] = value_cell(second_scalar);
#endif
  apply_to_chunk();
}
