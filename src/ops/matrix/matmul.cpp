#include "ops/matrix/matmul.h"

namespace pumice::ops {
namespace {

View batched(const View& view) { return view.rank() == 2 ? view.unsqueezed(0) : view; }

}  // namespace

void matmul(Device& device, const View& a, const View& b, const View& out,
            const Epilogue& epilogue) {
  Product product{.a = {batched(a)},
                  .b = {batched(b).transposed(1, 2)},
                  .depth = a.sizes.back(),
                  .out = batched(out),
                  .epilogue = {.alpha = epilogue.alpha, .beta = epilogue.beta}};
  std::optional<View>& addend = product.epilogue.addend;
  if (epilogue.addend && epilogue.beta.real() != 0) {
    addend = epilogue.addend->broadcast_to(product.out.sizes);
  }
  // The engine writes along rows, so a column-major output is made as the transposed product.
  if (product.out.strides[1] < product.out.strides[2]) {
    std::swap(product.a, product.b);
    product.out = product.out.transposed(1, 2);
    if (addend) addend = addend->transposed(1, 2);
  }
  multiply(device, product);
}

}  // namespace pumice::ops
