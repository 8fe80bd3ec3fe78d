#include "ops/blockwise/quantize.h"

#include "ops/blockwise/blocks.h"

namespace pumice::ops {
namespace {

void run_rows(Device& device, const View& input, const Outliers& outliers, const View& out,
              const View* absmax) {
  check_flat_floats(input, "the input");
  if (input.rank() != 2) fail("the input must have 2 dimensions, not ", input.rank());
  if (outliers.threshold < 0) fail("the threshold must not be negative");
  check_flat(outliers.column_peaks, "the columns' peaks", input.dtype, input.sizes[1]);
  check_flat(out, "the result", absmax ? DType::kInt8 : input.dtype, input.count());
  Launch launch(device, "ops/blockwise/quantize_rows.comp");
  launch.define("USES_float16", 1).require(DType::kFloat16);
  if (absmax) {
    check_flat(*absmax, "absmax", DType::kFloat32, input.sizes[0]);
    launch.write("absmax", *absmax);
  }
  launch.define("DEQUANTIZES", absmax == nullptr)
      .read("src", input)
      .read("column_peaks", outliers.column_peaks)
      .write("dst", out)
      .set_float("threshold", static_cast<float>(outliers.threshold));
  run_blocks(device, launch, input.sizes[0], input.sizes[1]);
}

}  // namespace

void quantize_blockwise(Device& device, const View& input, const Codebook& codebook, int64_t block,
                        const View& codes, const View& absmax) {
  const bool has_nibbles = codebook.table.count() == 16;
  const int64_t codes_in_byte = has_nibbles ? 2 : 1;
  if (block < 1 || block % codes_in_byte != 0) fail("a block cannot have ", block, " elements");
  check_flat_floats(input, "the input");
  check_flat(codebook.table, "the table", DType::kFloat32, has_nibbles ? 16 : 256);
  check_flat(codes, "the codes", DType::kUInt8, divide_up(input.count(), codes_in_byte));
  check_flat(absmax, "absmax", DType::kFloat32, divide_up(input.count(), block));
  Launch launch(device, "ops/blockwise/quantize.comp");
  launch.label("quantize_blockwise")
      .define("TABLE_SIZE", codebook.table.count())
      .read("src", input)
      .read("table", codebook.table)
      .write("codes", codes)
      .write("absmax", absmax)
      .set_uint64("nibbles", codebook.nibbles)
      .set_index("count", input.count())
      .set_index("bytes", codes.count());
  run_blocks(device, launch, absmax.count(), std::min(block / codes_in_byte, codes.count()));
}

void quantize_rows(Device& device, const View& input, const Outliers& outliers, const View& codes,
                   const View& absmax) {
  run_rows(device, input, outliers, codes, &absmax);
}

void fake_quantize_rows(Device& device, const View& input, const Outliers& outliers,
                        const View& out) {
  run_rows(device, input, outliers, out, nullptr);
}

}  // namespace pumice::ops
