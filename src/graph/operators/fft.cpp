// The three operators behind torch.fft, stft and istft.
#include "ops/fft/fft.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

// What all three read, and their result.
struct Fft {
  Fft(Call& call, bool is_real)
      : in(call.first()),
        dims(call.integers("dim")),
        normalization(ops::fft_normalization(call.integer("normalization"))) {
    expect(!is_real || !dims.empty(), "it transforms no dimension");
    for (int64_t& dim : dims) dim = Call::wrapped(dim, in.rank());
    out = call.result_in(ops::fft_result_order(in, dims, is_real));
  }

  View in;
  Dims dims;
  ops::FftNormalization normalization;
  View out;
};

void complex_to_complex(Call& call) {
  const Fft fft(call, /*is_real=*/false);
  ops::fft_c2c(call.device(), fft.in, fft.dims, fft.normalization, call.flag("forward"), fft.out);
}

void real_to_complex(Call& call) {
  const Fft fft(call, /*is_real=*/true);
  const int64_t length = fft.in.sizes[fft.dims.back()];
  expect(fft.out.sizes[fft.dims.back()] == (call.flag("onesided") ? length / 2 + 1 : length),
         "its result has the wrong number of frequencies");
  ops::fft_r2c(call.device(), fft.in, fft.dims, fft.normalization, fft.out);
}

void complex_to_real(Call& call) {
  const Fft fft(call, /*is_real=*/true);
  expect(fft.out.sizes[fft.dims.back()] == call.integer("last_dim_size"),
         "its result has the wrong length");
  ops::fft_c2r(call.device(), fft.in, fft.dims, fft.normalization, fft.out);
}

void add_operators(Registry& registry) {
  registry.add("_fft_c2c", {.plan = complex_to_complex, .since = 2, .takes_complex = true});
  registry.add("_fft_r2c", {.plan = real_to_complex, .since = 2, .takes_complex = true});
  registry.add("_fft_c2r", {.plan = complex_to_real, .since = 2, .takes_complex = true});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
