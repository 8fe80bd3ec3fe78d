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
                  .out = {batched(out), {.alpha = epilogue.alpha, .beta = epilogue.beta}}};
  if (epilogue.addend && epilogue.beta.real() != 0) {
    product.out.epilogue.addend = epilogue.addend->broadcast_to(product.out.view.sizes);
  }
  // The engine writes along rows, so a column-major output is made as the transposed product.
  if (product.out.view.strides[1] < product.out.view.strides[2]) {
    std::swap(product.a, product.b);
    product.out = product.out.transposed();
  }
  multiply(device, product);
}

}  // namespace pumice::ops
