#include "gpu/cache/autotune_cache.h"

#include <iterator>

#include "gpu/base/error.h"

namespace pumice::gpu {

Question::Question(std::string_view topic) {
  for (const char letter : topic) about(letter);
}

Question& Question::about(int64_t number) {
  hash_ = (hash_ + static_cast<uint64_t>(number) + 1) * 0x9E3779B97F4A7C15;
  hash_ ^= hash_ >> 29;
  return *this;
}

Question& Question::about(std::span<const int64_t> numbers) {
  for (const int64_t number : numbers) about(number);
  return about(std::ssize(numbers));
}

Findings::Findings(DiskCache disk, const std::string& identity)
    : disk_(std::move(disk)), key_("findings " + identity), identity_(Question(identity).hash()) {
  load();
}

// Each line is a question's hash, and then its answer.
void Findings::load() {
  std::istringstream text(disk_.load(key_).value_or(""));
  for (std::string line; std::getline(text, line);) {
    std::istringstream numbers(line);
    numbers.imbue(std::locale::classic());
    uint64_t hash = 0;
    numbers >> hash;
    answers_.try_emplace(hash, std::istream_iterator<int64_t>(numbers),
                         std::istream_iterator<int64_t>());
  }
}

std::optional<Findings::Answer> Findings::find(Question question) const {
  const std::lock_guard lock(mutex_);
  const auto found = answers_.find(question.hash());
  return found != answers_.end() ? std::optional(found->second) : std::nullopt;
}

void Findings::keep(Question question, Answer answer) {
  const std::lock_guard lock(mutex_);
  load();  // for what other processes have found since
  answers_[question.hash()] = std::move(answer);
  std::string text;
  for (const auto& [hash, numbers] : answers_) {
    text += std::to_string(hash);
    for (const int64_t number : numbers) text += ' ' + std::to_string(number);
    text += '\n';
  }
  disk_.store(key_, text);
}

}  // namespace pumice::gpu
