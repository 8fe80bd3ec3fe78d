// Streams a language model's answer. decoder.py writes the folder, and prints the token ids of a
// question, which this reads from standard input.
#include <pumice/pumice.h>

#include <chrono>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <numeric>

namespace {

using Clock = std::chrono::steady_clock;

std::vector<std::string> read_vocabulary(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<std::string> pieces;
  for (std::string piece; file >> std::quoted(piece);) pieces.push_back(piece);
  if (pieces.empty()) throw pumice::Error("cannot read a vocabulary from " + path.string());
  return pieces;
}

std::vector<int64_t> read_prompt() {
  std::vector<int64_t> tokens;
  for (int64_t token = 0; std::cin >> token;) tokens.push_back(token);
  if (tokens.empty() || !std::cin.eof()) throw pumice::Error("standard input must be token ids");
  return tokens;
}

// Keys and values are [batch, heads, positions, width].
int64_t cache_length(const pumice::Model& model) {
  for (const pumice::TensorInfo& state : model.signature().state) {
    if (state.shape.size() == 4) return state.shape[2];
  }
  throw pumice::Error("the model has no key-value cache");
}

// Adds `tokens` to the model's cache from position `start`, and returns the token that follows.
int64_t next_token(const pumice::Device& device, const pumice::Model& model,
                   const std::vector<int64_t>& tokens, int64_t start) {
  std::vector<int64_t> positions(tokens.size());
  std::iota(positions.begin(), positions.end(), start);
  const int64_t count = std::ssize(tokens);
  const std::vector<pumice::Tensor> inputs{
      {device, pumice::DType::kInt64, {1, count}, std::as_bytes(std::span(tokens))},
      {device, pumice::DType::kInt64, {count}, std::as_bytes(std::span(positions))}};
  int64_t next = 0;
  model.run(inputs).at(0).read(std::as_writable_bytes(std::span(&next, 1)));
  return next;
}

}  // namespace

int main(int count, char** words) try {
  if (count != 2) throw pumice::Error("usage: generate FOLDER < TOKEN_IDS");
  const std::filesystem::path folder = words[1];
  const std::vector<std::string> vocabulary = read_vocabulary(folder / "vocabulary.txt");
  std::vector<int64_t> tokens = read_prompt();
  const pumice::Device device;
  const pumice::Model model(device, folder / "model.pt2");
  const int64_t length = cache_length(model);

  std::vector<Clock::time_point> times;
  int64_t position = 0;
  do {
    const int64_t next = next_token(device, model, tokens, position);
    times.push_back(Clock::now());
    if (vocabulary.at(next).empty()) break;  // a special token ends the answer
    std::cout << vocabulary[next] << std::flush;
    position += std::ssize(tokens);
    tokens = {next};
  } while (position < length);
  std::cout << '\n';

  if (position == length) std::cerr << "The cache is full.\n";
  // The prompt and the first step each make a plan, so the rate is that of the later steps.
  if (times.size() > 2) {
    const std::chrono::duration<double> seconds = times.back() - times[1];
    std::cerr << std::fixed << std::setprecision(1)
              << static_cast<double>(times.size() - 2) / seconds.count() << " tokens a second\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
