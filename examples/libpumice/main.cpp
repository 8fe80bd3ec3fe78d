// Runs an exported model with one float32 input on ones, and prints the start of its first output.
#include <pumice/pumice.h>

#include <algorithm>
#include <iostream>

int main(int count, char** words) try {
  if (count != 2) throw pumice::Error("usage: run_model MODEL.pt2");
  const pumice::Device device;
  const pumice::Model model(device, words[1]);

  std::vector<int64_t> shape = model.signature().inputs.at(0).shape;
  std::ranges::replace(shape, -1, 1);
  int64_t elements = 1;
  for (const int64_t size : shape) elements *= size;
  const std::vector<float> ones(elements, 1);
  const pumice::Tensor input(device, pumice::DType::kFloat32, shape,
                             std::as_bytes(std::span(ones)));

  const pumice::Tensor output = model.run({input}).at(0);
  std::vector<float> values(output.bytes() / sizeof(float));
  output.read(std::as_writable_bytes(std::span(values)));
  values.resize(std::min<size_t>(values.size(), 4));
  for (const float value : values) std::cout << value << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
