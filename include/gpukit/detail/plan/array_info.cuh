// What plans and argument checks know of an array, with its element type erased.
#pragma once

#include <gpukit/detail/config.cuh>

#include <stdexcept>
#include <string>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

inline constexpr int max_rank = 16;

/// Every report of misuse goes through here.
[[noreturn]] inline void reject(const char* function, const std::string& reason) {
  throw std::invalid_argument(std::string("gpukit::") + function + ": " + reason);
}

struct shape {
  int rank = 0;
  index_t extent[max_rank]{};

  /// Precondition: check_extents passes.
  [[nodiscard]] index_t size() const {
    index_t product = 1;
    for (int d = 0; d < rank; ++d) product *= extent[d];
    return product;
  }

  bool operator==(const shape& other) const {
    bool same = rank == other.rank;
    for (int d = 0; same && d < rank; ++d) same = extent[d] == other.extent[d];
    return same;
  }
  bool operator!=(const shape& other) const { return !(*this == other); }
};

/// As in "[3, 4]".
template <class Integer>
std::string list_text(const Integer* values, int count) {
  std::string text = "[";
  for (int i = 0; i < count; ++i) text += (i > 0 ? ", " : "") + std::to_string(values[i]);
  return text + "]";
}

inline std::string to_string(const shape& s) { return list_text(s.extent, s.rank); }

/// Far beyond any memory, and low enough that sums of a few offsets cannot overflow.
inline constexpr index_t max_bytes = index_t{1} << 60;

inline void check_extents(const char* function, const char* argument, const shape& s, index_t element_bytes) {
  index_t bytes = element_bytes;
  for (int d = 0; d < s.rank; ++d) {
    if (s.extent[d] < 0) reject(function, argument + (" has a negative extent: " + to_string(s)));
    if (__builtin_mul_overflow(bytes, larger<index_t>(s.extent[d], 1), &bytes) || bytes > max_bytes) {
      reject(function, argument + (" has extents that overflow: " + to_string(s)));
    }
  }
}

inline void check_axis(const char* function, index_t axis, const shape& s) {
  if (axis < 0 || axis >= s.rank) reject(function, "axis " + std::to_string(axis) + " is not in shape " + to_string(s));
}

struct array_info {
  std::uintptr_t address = 0;
  int element_bytes = 1;
  int alignment = 1;
  detail::shape shape;
  index_t stride[max_rank]{}; ///< in bytes, because a pitch need not be a whole number of elements

  /// From the first byte to just past the last. Precondition: not empty.
  [[nodiscard]] index_t span_bytes() const {
    index_t bytes = element_bytes;
    for (int d = 0; d < shape.rank; ++d) bytes += (shape.extent[d] - 1) * stride[d];
    return bytes;
  }

  /// Row-major with no gaps.
  [[nodiscard]] bool is_contiguous() const {
    index_t expected = element_bytes;
    for (int d = shape.rank - 1; d >= 0; --d) {
      if (shape.extent[d] > 1 && stride[d] != expected) return false;
      expected *= shape.extent[d];
    }
    return true;
  }
};

/// Precondition: check_extents passes.
inline array_info contiguous_array(std::uintptr_t address, int element_bytes, int alignment, const shape& s) {
  array_info array{address, element_bytes, alignment, s};
  index_t stride = element_bytes;
  for (int d = s.rank - 1; d >= 0; --d) {
    array.stride[d] = stride;
    stride *= s.extent[d];
  }
  return array;
}

} // namespace detail
GPUKIT_END_NAMESPACE
