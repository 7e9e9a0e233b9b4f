// What plans and argument checks know of an array, with its element type erased.
#pragma once

#include <gpukit/detail/core/arrays.cuh>
#include <gpukit/detail/core/bits.cuh>

#include <initializer_list>
#include <stdexcept>
#include <string>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Every report of misuse goes through here.
[[noreturn]] GPUKIT_RARE inline void reject(const char* function, const std::string& reason) {
  report(std::invalid_argument(std::string("gpukit::") + function + ": " + reason));
}

/// Here and in array_info, entries past the rank are left unset: clearing them would be most of a small call's cost.
struct shape {
  int rank;
  index_t extent[max_rank];

  shape() : rank(0) {}
  explicit shape(int axes) : rank(axes) {}
  shape(std::initializer_list<index_t> extents) : shape() {
    for (const index_t n : extents) extent[rank++] = n;
  }
  template <std::size_t Rank>
  explicit shape(const cuda::std::array<index_t, Rank>& extents) : shape() {
    for (const index_t n : extents) extent[rank++] = n;
  }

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
GPUKIT_RARE std::string list_text(const Integer* values, int count) {
  std::string text = "[";
  for (int i = 0; i < count; ++i) text += (i > 0 ? ", " : "") + std::to_string(values[i]);
  return text + "]";
}

inline std::string to_string(const shape& s) { return list_text(s.extent, s.rank); }

/// Far beyond any memory, and low enough that sums of a few offsets cannot overflow.
inline constexpr index_t max_bytes = index_t{1} << 60;

/// What is wrong with the extents, to stand between a name and the shape; or null.
inline const char* find_fault(const shape& s, index_t element_bytes) {
  index_t bytes = element_bytes;
  for (int d = 0; d < s.rank; ++d) {
    if (s.extent[d] < 0) return " has a negative extent: ";
    if (__builtin_mul_overflow(bytes, larger<index_t>(s.extent[d], 1), &bytes) || bytes > max_bytes) {
      return " has extents that overflow: ";
    }
  }
  return nullptr;
}

inline void check_extents(const char* function, const char* argument, const shape& s, index_t element_bytes) {
  if (const char* fault = find_fault(s, element_bytes)) reject(function, argument + (fault + to_string(s)));
}

/// The axis that a caller means, for whom negative ones count from the end.
inline int checked_axis(const char* function, index_t axis, const shape& s) {
  if (axis < -s.rank || axis >= s.rank)
    reject(function, "axis " + std::to_string(axis) + " is not in shape " + to_string(s));
  return static_cast<int>(axis < 0 ? axis + s.rank : axis);
}

/// How a walk may use an array's vectors where they are not aligned.
enum class if_misaligned : std::uint8_t {
  shift,  ///< load the accesses that cover them, which reach a little past each end
  gather, ///< load their elements one by one
  avoid,  ///< not at all, as with outputs and broadcasts
};

struct array_info {
  std::uintptr_t address;
  int element_bytes;
  int alignment;
  if_misaligned vectors = if_misaligned::shift;
  bool is_broadcast = false; ///< whether a vector may be one value, repeated
  detail::shape shape;
  index_t stride[max_rank]; ///< in bytes, because a pitch need not be a whole number of elements

  /// The caller sets the extents and the strides.
  array_info(std::uintptr_t start, int bytes_each, int aligned_to, int rank)
      : address(start), element_bytes(bytes_each), alignment(aligned_to), shape(rank) {}
  array_info() : array_info(0, 1, 1, 0) {}

  /// The least address of any element, which a negative stride puts before `address`. Precondition: not empty.
  [[nodiscard]] std::uintptr_t lowest() const {
    std::uintptr_t least = address;
    for (int d = 0; d < shape.rank; ++d) least += (shape.extent[d] - 1) * smaller<index_t>(stride[d], 0);
    return least;
  }

  /// From the lowest byte to just past the highest. Precondition: not empty.
  [[nodiscard]] index_t span_bytes() const {
    index_t bytes = element_bytes;
    for (int d = 0; d < shape.rank; ++d) bytes += (shape.extent[d] - 1) * magnitude(stride[d]);
    return bytes;
  }

  /// Precondition: not empty.
  [[nodiscard]] bool has_overflowing_strides() const {
    index_t span = 0;
    for (int d = 0; d < shape.rank; ++d) {
      index_t reach = 0;
      if (__builtin_mul_overflow(shape.extent[d] - 1, stride[d], &reach)) return true;
      if (reach > max_bytes - span || reach < span - max_bytes) return true;
      span += magnitude(reach);
    }
    return false;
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

/// A contiguous array of T.
template <class T>
array_info contiguous_array(const T* data, const shape& s) {
  array_info array(reinterpret_cast<std::uintptr_t>(data), sizeof(T), alignof(T), s.rank);
  array.shape = s;
  for (index_t d = s.rank - 1, stride = sizeof(T); d >= 0; stride *= s.extent[d--]) array.stride[d] = stride;
  return array;
}

/// A stride that overflows comes out as one that the checks reject.
template <class View>
array_info describe(const View& v) {
  using element = typename View::element_type;
  array_info array(reinterpret_cast<std::uintptr_t>(v.data_handle()), sizeof(element), alignof(element), View::rank());
  if constexpr (View::rank() > 0) {
    for (int d = 0; d < array.shape.rank; ++d) {
      array.shape.extent[d] = static_cast<index_t>(v.extent(d));
      if (__builtin_mul_overflow(v.stride(d), counts_bytes<View> ? 1 : sizeof(element), &array.stride[d])) {
        array.stride[d] = INT64_MAX;
      }
    }
  }
  return array;
}

} // namespace detail
GPUKIT_END_NAMESPACE
