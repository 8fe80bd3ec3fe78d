// A short list of sizes or strides that never allocates.
#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "gpu/base/error.h"

namespace pumice::ops {

using DimSet = std::bitset<64>;

class Dims {
 public:
  static constexpr int kCapacity = 32;

  // Only the entries in use are ever set or copied.
  Dims() {}  // NOLINT(modernize-use-equals-default)
  Dims(std::span<const int64_t> values) { append(values); }
  Dims(std::initializer_list<int64_t> values) { append({values.begin(), values.size()}); }
  Dims(const Dims& other) noexcept { *this = other; }
  Dims& operator=(const Dims& other) noexcept {  // NOLINT(bugprone-unhandled-self-assignment)
    size_ = other.size_;
    for (int i = 0; i < size_; ++i) values_[i] = other.values_[i];
    return *this;
  }

  static Dims filled(int count, int64_t value) {
    Dims dims;
    for (int i = 0; i < count; ++i) dims.push_back(value);
    return dims;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t* begin() { return values_.data(); }
  int64_t* end() { return begin() + size_; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return begin() + size_; }
  int64_t& operator[](int64_t i) { return values_[i]; }
  int64_t operator[](int64_t i) const { return values_[i]; }
  int64_t& back() { return values_[size_ - 1]; }
  int64_t back() const { return values_[size_ - 1]; }
  bool operator==(const Dims& other) const { return std::ranges::equal(*this, other); }

  // The entries from `first` on.
  Dims from(int first) const { return std::span(begin() + first, end()); }

  Dims reversed() const {
    Dims dims = *this;
    std::ranges::reverse(dims);
    return dims;
  }

  int64_t product() const {
    int64_t product = 1;
    for (const int64_t value : *this) product *= value;
    return product;
  }

  void push_back(int64_t value) {
    if (size_ == kCapacity) fail<Unsupported>("a tensor has more than ", kCapacity, " dimensions");
    values_[size_++] = value;
  }

  void append(std::span<const int64_t> values) {
    for (const int64_t value : values) push_back(value);
  }

  void insert(int at, int64_t value) {
    push_back(value);
    std::rotate(begin() + at, end() - 1, end());
  }

  void erase(int at) {
    std::rotate(begin() + at, begin() + at + 1, end());
    --size_;
  }

 private:
  int size_ = 0;
  std::array<int64_t, kCapacity> values_;
};

}  // namespace pumice::ops
