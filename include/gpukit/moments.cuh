// The count, mean and variance in one pass.
#pragma once

#include <gpukit/reduce.cuh>

namespace gpukit {

struct moments_result {
  std::int64_t count;
  double mean;               ///< NaN if count is 0
  double squared_deviations; ///< the sum of (x - mean)^2

  /// ddof = 1 gives the sample variance. NaN unless count > ddof.
  [[nodiscard]] __host__ __device__ double variance(double ddof = 0) const {
    const double freedom = static_cast<double>(count) - ddof;
    return freedom > 0 ? squared_deviations / freedom : cuda::std::numeric_limits<double>::quiet_NaN();
  }
};

} // namespace gpukit

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Sums distances from a pivot near the data, so that a large mean cancels nothing and no element needs a division.
template <class T>
struct moments_of {
  static_assert(is_number<T>, "gpukit::ops::moments takes real numbers or integers");

  struct state {
    double count; // exact up to 2^53, and saves a conversion in every merge
    double pivot;
    double sum;
    double squares;
  };

  [[nodiscard]] __host__ __device__ state identity() const { return {}; }

  [[nodiscard]] __host__ __device__ state take(state s, T x) const { return add(ready_for(s, x), x); }

  template <class Tile>
  [[nodiscard]] __device__ state take_tile(state s, const Tile& tile) const {
    s = ready_for(s, tile[0]);
    if constexpr (sizeof(T) == 1 && Tile::size % 4 == 0) { // bytes are too many to convert one by one
      const auto bytes = packed<T, Tile::size>(tile.elements);
      const double sum = sum_packed(bytes);
      decltype(sum_packed(bytes)) squares = 0;
#pragma unroll
      for (const decltype(squares) word : bytes.words) squares = __dp4a(word, word, squares);
      const double distances = sum - Tile::size * s.pivot;
      return {s.count + Tile::size, s.pivot, s.sum + distances, s.squares + (squares - s.pivot * (sum + distances))};
    } else {
#pragma unroll
      for (int i = 0; i < Tile::size; ++i) s = add(s, tile[i]);
      return s;
    }
  }

  [[nodiscard]] __host__ __device__ state merge(state a, state b) const {
    if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
    // Any pivot near the joint mean will do, so float's quick reciprocal is enough.
    const double per_element = 1.0F / static_cast<float>(a.count + b.count);
    const double pivot = a.pivot + (a.sum + b.sum + b.count * (b.pivot - a.pivot)) * per_element;
    a = moved(a, is_finite(pivot) ? pivot : a.pivot);
    b = moved(b, a.pivot);
    return {a.count + b.count, a.pivot, a.sum + b.sum, a.squares + b.squares};
  }

  [[nodiscard]] __host__ __device__ moments_result result(state s) const {
    const double offset = s.sum / s.count;
    const double squares = s.squares - s.sum * offset;
    return {static_cast<std::int64_t>(s.count), s.pivot + offset, squares < 0 ? 0 : squares};
  }

private:
  __host__ __device__ static bool is_finite(double x) { return x * 0 == 0; }

  /// The first element is the first pivot, unless it is infinite: that would turn an infinite mean into NaN.
  __host__ __device__ static state ready_for(state s, T x) {
    if (s.count == 0 && is_finite(convert<double>(x))) s.pivot = convert<double>(x);
    return s;
  }

  __host__ __device__ static state add(state s, T x) {
    const double distance = convert<double>(x) - s.pivot;
    return {s.count + 1, s.pivot, s.sum + distance, s.squares + distance * distance};
  }

  __host__ __device__ static state moved(state s, double pivot) {
    const double shift = s.pivot - pivot;
    const double sum = s.sum + s.count * shift;
    return {s.count, pivot, sum, s.squares + shift * (s.sum + sum)};
  }
};

} // namespace detail

namespace ops {

/// Gives a moments_result, computed in double.
struct moments {
  template <class T>
  [[nodiscard]] detail::moments_of<T> for_element() const {
    return {};
  }
};

} // namespace ops
GPUKIT_END_NAMESPACE
