// The correctly rounded sum; docs/exact_sum.md says why it is exact. All of it runs on the host too.
//
// A finite value is a whole number of units, a unit being half the smallest subnormal. Threads add those numbers into
// digits in their workspace, which have spare bits so that carries can wait, and merge them as one long integer.
#pragma once

#include <gpukit/detail/core/arithmetic.cuh>
#include <gpukit/detail/device/vector.cuh>
#include <gpukit/detail/operators/reduction.cuh>

#include <cuda/std/bit>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Bits that record the values which are not finite. NaN sets both, as does meeting both infinities.
inline constexpr unsigned saw_plus_infinity = 1;
inline constexpr unsigned saw_minus_infinity = 2;

/// `rough` is a sum that only infinities and NaN can keep from being finite.
__host__ __device__ inline unsigned infinities_in(double rough) {
  return rough * 0 == 0 ? 0 : (rough < 0 ? 0 : saw_plus_infinity) | (rough > 0 ? 0 : saw_minus_infinity);
}

__host__ __device__ inline double power_of_two(int n) { return from_bits<double>(std::int64_t{1023 + n} << 52); }

template <class Real>
struct digits_of;

/// A digit is a double that sums the floats with one run of 16 exponents. They are whole multiples of the digit's
/// weight, below 2^39 of it, so 2^13 of them add without rounding. Infinities and NaN land in the top digit.
template <>
struct digits_of<float> {
  static constexpr int count = 16;
  static constexpr int bits = 16;
  static constexpr int additions = 1 << 13;

  __host__ __device__ static void add(workspace digits, float x, double&) {
    std::uint64_t& digit = digits[from_bits<std::uint32_t>(x) >> 27 & 15];
    digit = from_bits<std::uint64_t>(from_bits<double>(digit) + convert<double>(x));
  }

  __host__ __device__ static std::int64_t read(workspace digits, int i, double& rough) {
    const auto digit = from_bits<double>(digits[i]);
    if (digit * 0 == 0) return static_cast<std::int64_t>(digit * power_of_two(150 - bits * i));
    rough += digit;
    return 0;
  }

  __host__ __device__ static void write(workspace digits, int i, std::int64_t value) {
    digits[i] = from_bits<std::uint64_t>(static_cast<double>(value) * power_of_two(bits * i - 150));
  }
};

/// A digit is an integer of 52 bits with 11 to spare, the narrowest for which a mantissa touches only two.
template <>
struct digits_of<double> {
  static constexpr int count = 41;
  static constexpr int bits = 52;
  static constexpr int additions = 1 << 10;

  __host__ __device__ static void add(workspace digits, double x, double& rough) {
    rough += x * 0x1p-128;
    const int exponent = static_cast<int>(from_bits<std::uint64_t>(x) >> 52) & 0x7FF;
    const int i = exponent * 20165 >> 20; // exponent / bits, in fewer instructions than the compiler finds
    // In units of the upper digit, the whole part goes there and the fraction below. No step rounds.
    const double scaled = x * power_of_two(1023 - bits * i);
    digits[i] += llrint((scaled - rint(scaled)) * 0x1p52);
    digits[i + 1] += llrint(scaled);
  }

  __host__ __device__ static std::int64_t read(workspace digits, int i, double&) { return digits[i]; }
  __host__ __device__ static void write(workspace digits, int i, std::int64_t value) { digits[i] = value; }
};

/// A sum in units, in two's complement, with room for 2^63 of the largest values.
template <class Real>
struct exact_total {
  using limits = cuda::std::numeric_limits<Real>;
  static constexpr int limb_count = ceil_div(2 * limits::max_exponent + limits::digits + 63, 64);

  std::uint64_t limbs[limb_count]; ///< least significant first
  unsigned infinities;

  __host__ __device__ exact_total operator+(const exact_total& other) const {
    exact_total sum{{}, infinities | other.infinities};
    __uint128_t carry = 0;
    for (int i = 0; i < limb_count; ++i) {
      carry = (carry >> 64) + limbs[i] + other.limbs[i];
      sum.limbs[i] = static_cast<std::uint64_t>(carry);
    }
    return sum;
  }

  /// To nearest, ties to even.
  [[nodiscard]] __host__ __device__ Real rounded() const {
    if (infinities == saw_plus_infinity) return limits::infinity();
    if (infinities == saw_minus_infinity) return -limits::infinity();
    if (infinities != 0) return limits::quiet_NaN();

    // Keep the magnitude's two leading limbs, and whether anything lies below them.
    const bool negative = static_cast<std::int64_t>(limbs[limb_count - 1]) < 0;
    __uint128_t leading = 0;
    int top = 0;
    bool inexact = false;
    bool any_below = false;
    std::uint64_t previous = 0;
    for (int i = 0; i < limb_count; ++i) {
      const bool borrows = any_below || previous != 0;
      const std::uint64_t limb = negative ? ~limbs[i] + (borrows ? 0 : 1) : limbs[i];
      if (limb != 0) {
        leading = __uint128_t{limb} << 64 | previous;
        top = i;
        inexact = any_below;
      }
      any_below = borrows;
      previous = limb;
    }
    if (leading == 0) return 0;

    // Dropping n bits leaves the mantissa for the biased exponent n, and subnormals share exponent 1.
    const int length = 64 * top + cuda::std::bit_width(static_cast<std::uint64_t>(leading >> 64));
    const int exponent = larger(length - limits::digits, 1);
    const int shift = exponent - 64 * (top - 1);
    auto mantissa = static_cast<std::uint64_t>(leading >> shift);
    const __uint128_t dropped = leading << (128 - shift) | (inexact ? 1 : 0);
    const __uint128_t half = __uint128_t{1} << 127;
    if (dropped > half || (dropped == half && mantissa % 2 == 1)) ++mantissa;

    // The mantissa's leading one adds 1 to the exponent's field, as does a carry out of the rounding.
    using pattern = cuda::std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
    const std::uint64_t magnitude = (static_cast<std::uint64_t>(exponent - 1) << (limits::digits - 1)) + mantissa;
    const auto capped = static_cast<pattern>(smaller<std::uint64_t>(magnitude, from_bits<pattern>(limits::infinity())));
    return from_bits<Real>(capped | pattern{negative} << (8 * sizeof(Real) - 1));
  }
};

template <class T>
struct exact_sum_of {
  static_assert(is_real<T>, "gpukit::exact_sum takes floating-point numbers; sums of integers are exact already");
  using real = computed<T>;
  using digits = digits_of<real>;
  using state = exact_total<real>;
  static constexpr int workspace_words = digits::count;

  struct running {
    workspace words;
    std::int64_t overflow; ///< what has been carried out of the top digit
    int additions;         ///< since the last carry
    double rough;
  };

  [[nodiscard]] __host__ __device__ state identity() const { return {}; }
  [[nodiscard]] __host__ __device__ state merge(const state& a, const state& b) const { return a + b; }
  [[nodiscard]] __host__ __device__ real result(const state& s) const { return s.rounded(); }

  [[nodiscard]] __host__ __device__ running start(workspace words) const {
    for (int i = 0; i < digits::count; ++i) words[i] = 0;
    return {words, 0, 0, 0};
  }

  [[nodiscard]] __host__ __device__ running take(running r, T x) const {
    digits::add(r.words, convert<real>(x), r.rough);
    return counted(r, 1);
  }

  template <class Vector>
  [[nodiscard]] __device__ running take_tile(running r, const Vector& vector) const {
#pragma unroll
    for (int i = 0; i < Vector::size; ++i) digits::add(r.words, convert<real>(vector[i]), r.rough);
    return counted(r, Vector::size);
  }

  [[nodiscard]] __host__ __device__ state settle(running r) const {
    state total{};
    const auto place = [&](int i, std::int64_t value, int limbs) {
      const int position = i * digits::bits;
      __int128_t rest = value * (__int128_t{1} << position % 64);
      for (int limb = position / 64; limb < smaller(position / 64 + limbs, int{state::limb_count});
           ++limb, rest >>= 64) {
        total.limbs[limb] |= static_cast<std::uint64_t>(rest);
      }
    };
    std::int64_t carry = 0;
    GPUKIT_UNROLL(digits::count)
    for (int i = 0; i < digits::count; ++i) place(i, carry_through(r, i, carry), 2);
    place(digits::count, r.overflow + carry, state::limb_count); // the sign fills the rest
    total.infinities = infinities_in(r.rough);
    return total;
  }

private:
  /// Digit i with the carry from below added, less what it carries on.
  __host__ __device__ static std::int64_t carry_through(running& r, int i, std::int64_t& carry) {
    const std::int64_t value = plus{}(digits::read(r.words, i, r.rough), carry); // after NaN, digits are noise
    carry = value >> digits::bits;
    return value & ((std::int64_t{1} << digits::bits) - 1);
  }

  /// The digits have room for twice their `additions`, so a vector may overshoot.
  __host__ __device__ static running counted(running r, int additions) {
    r.additions += additions;
    if (r.additions < digits::additions) return r;
    std::int64_t carry = 0;
    GPUKIT_UNROLL(1)
    for (int i = 0; i < digits::count; ++i) digits::write(r.words, i, carry_through(r, i, carry));
    return {r.words, r.overflow + carry, 0, r.rough};
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
