// Division by a number that is known before the launch, as a multiplication and a shift.
#pragma once

#include <gpukit/detail/core/config.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Granlund and Montgomery's round-up method. Int is int or index_t; divisors are positive and dividends are not
/// negative, which leaves the spare bit that the method's sum needs.
template <class Int>
class divisor {
  static constexpr int bits = 8 * sizeof(Int);
  using word = cuda::std::make_unsigned_t<Int>;
  using double_word = cuda::std::conditional_t<bits == 32, std::uint64_t, __uint128_t>;

public:
  struct division {
    Int quotient;
    Int remainder;
  };

  divisor() = default;

  explicit divisor(Int d) : value_(d), shift_(d > 1 ? 64 - __builtin_clzll(d - 1) : 0) {
    const word excess = (word{1} << shift_) - static_cast<word>(d);
    multiplier_ = static_cast<word>((double_word{excess} << bits) / static_cast<word>(d)) + 1;
  }

  [[nodiscard]] __host__ __device__ Int value() const { return value_; }

  [[nodiscard]] __host__ __device__ division divide(Int n) const {
    const auto high = static_cast<word>(double_word{multiplier_} * static_cast<word>(n) >> bits);
    const auto quotient = static_cast<Int>((high + static_cast<word>(n)) >> shift_);
    return {quotient, n - quotient * value_};
  }

private:
  Int value_ = 1;
  word multiplier_ = 1;
  int shift_ = 0;
};

/// In one instruction, for divisors from 2 up and dividends that are both below 2^16.
class small_divisor {
public:
  small_divisor() = default;
  explicit small_divisor(int d) : multiplier_(UINT32_MAX / d + 1) {}

  [[nodiscard]] __host__ __device__ int quotient(int n) const {
    return static_cast<int>(std::uint64_t{multiplier_} * static_cast<unsigned>(n) >> 32);
  }

private:
  unsigned multiplier_;
};

} // namespace detail
GPUKIT_END_NAMESPACE
