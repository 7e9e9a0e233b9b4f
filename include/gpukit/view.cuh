// Views: how arrays are handed to gpukit. A view owns nothing and is a cuda::std::mdspan.
#pragma once

#include <gpukit/detail/shapes/axis_choice.cuh>

GPUKIT_BEGIN_NAMESPACE

/// A row-major array with the given extents. The pointer is raw, or one like thrust::device_ptr.
template <class Pointer, class... Extents>
auto view(Pointer data, Extents... extents) {
  static_assert((cuda::std::is_integral_v<Extents> && ...), "gpukit::view takes a pointer and integer extents");
  using element = detail::pointee<Pointer>;
  constexpr int rank = sizeof...(Extents);
  static_assert(rank <= detail::max_rank, "gpukit takes arrays of at most 16 axes");
  detail::check_extents("view", "the array", {static_cast<std::int64_t>(extents)...}, sizeof(element));
  // nvcc 12.9 crashes on an mdspan that is made from a pointer alone.
  using extents_type = cuda::std::dextents<std::int64_t, rank>;
  return cuda::std::mdspan<element, extents_type>(detail::raw_pointer(data),
                                                  extents_type(static_cast<std::int64_t>(extents)...));
}

/// A matrix whose rows start pitch_bytes apart, as from cudaMallocPitch. Its stride() counts bytes.
template <class Pointer>
auto pitched(Pointer data, std::int64_t rows, std::int64_t cols, std::int64_t pitch_bytes) {
  using element = detail::pointee<Pointer>;
  using extents = cuda::std::dextents<std::int64_t, 2>;
  constexpr std::int64_t element_bytes = sizeof(element);
  detail::check_extents("pitched", "the matrix", {rows, cols}, element_bytes);
  if (pitch_bytes < cols * element_bytes || pitch_bytes % alignof(element) != 0) {
    detail::reject("pitched", "pitch_bytes is " + std::to_string(pitch_bytes) + ", but must be a multiple of " +
                                  std::to_string(alignof(element)) + " that holds a row of " +
                                  std::to_string(cols * element_bytes) + " bytes");
  }
  detail::check_extents("pitched", "rows x pitch_bytes", {rows, pitch_bytes}, 1);
  const cuda::std::array<std::int64_t, 2> strides{pitch_bytes, element_bytes};
  return cuda::std::mdspan<element, extents, layout_any_stride, detail::byte_accessor<element>>(
      detail::raw_pointer(data), {extents(rows, cols), strides});
}

/// An array whose extents, and strides in elements, are lists of any length up to Rank, as a tensor's are. Unit axes at
/// the end make up the rest. Strides may be negative, and in an input they may be 0 or overlap.
template <int Rank, class Pointer, class Extents = std::initializer_list<std::int64_t>, class Strides = Extents>
auto strided(Pointer data, const Extents& extents, const Strides& strides) {
  static_assert(Rank >= 1 && Rank <= detail::max_rank, "gpukit::strided takes a rank of 1 to 16");
  using element = detail::pointee<Pointer>;
  using all_extents = cuda::std::dextents<std::int64_t, Rank>;
  if (extents.size() > Rank || strides.size() != extents.size()) {
    detail::reject("strided", "got " + std::to_string(extents.size()) + " extents and " +
                                  std::to_string(strides.size()) + " strides, but as many of each, at most " +
                                  std::to_string(Rank) + ", are expected");
  }
  const auto padded = [](const auto& list) {
    cuda::std::array<std::int64_t, Rank> all{};
    all.fill(1);
    int d = 0;
    for (const auto value : list) all[d++] = static_cast<std::int64_t>(value);
    return all;
  };
  return cuda::std::mdspan<element, all_extents, layout_any_stride>(detail::raw_pointer(data),
                                                                    {all_extents(padded(extents)), padded(strides)});
}

namespace detail {

/// The parts of a view, from which another view of the same memory is made.
template <class View>
struct view_parts {
  using element = typename View::element_type;
  using accessor =
      cuda::std::conditional_t<counts_bytes<View>, byte_accessor<element>, cuda::std::default_accessor<element>>;
  using extents_type = cuda::std::dextents<index_t, View::rank()>;

  element* data;
  detail::shape shape;
  cuda::std::array<index_t, View::rank()> strides{};

  /// Checks the strides now, since those of the new view could wrap round to ones that look right.
  view_parts(const char* function, const View& v) : data(v.data_handle()) {
    const array_info array = describe(v);
    shape = array.shape;
    check_extents(function, "the array", shape, sizeof(element));
    if (shape.size() > 0 && array.has_overflowing_strides()) reject(function, "the array has strides that overflow");
    if constexpr (View::rank() > 0) {
      for (int d = 0; d < shape.rank; ++d) strides[d] = static_cast<index_t>(v.stride(d));
    }
  }

  /// Keeps `count` places along an axis, from `first` on and `step` apart.
  void select(int axis, index_t first, index_t count, index_t step) {
    shape.extent[axis] = count;
    if (shape.size() > 0) data = accessor{}.offset(data, first * strides[axis]);
    if (count > 1) strides[axis] *= step;
  }

  [[nodiscard]] auto view() const {
    cuda::std::array<index_t, View::rank()> extents{};
    for (int d = 0; d < shape.rank; ++d) extents[d] = shape.extent[d];
    return cuda::std::mdspan<element, extents_type, layout_any_stride, accessor>(data,
                                                                                 {extents_type(extents), strides});
  }
};

} // namespace detail

/// The places begin, begin + step, ... below `end` along one axis. Here and below, a negative axis counts from the end.
template <class Array>
auto slice(Array&& array, std::int64_t axis, std::int64_t begin, std::int64_t end, std::int64_t step = 1) {
  detail::view_parts parts("slice", detail::as_view(array));
  const int d = detail::checked_axis("slice", axis, parts.shape);
  if (begin < 0 || begin > end || end > parts.shape.extent[d] || step < 1) {
    detail::reject("slice", "begin is " + std::to_string(begin) + ", end " + std::to_string(end) + " and step " +
                                std::to_string(step) + ", but 0 <= begin <= end <= " +
                                std::to_string(parts.shape.extent[d]) + " and step >= 1 are expected");
  }
  parts.select(d, begin, begin == end ? 0 : (end - begin - 1) / step + 1, step);
  return parts.view();
}

/// The array backwards along one axis.
template <class Array>
auto flip(Array&& array, std::int64_t axis) {
  detail::view_parts parts("flip", detail::as_view(array));
  const int d = detail::checked_axis("flip", axis, parts.shape);
  parts.select(d, parts.shape.extent[d] - 1, parts.shape.extent[d], -1);
  return parts.view();
}

/// As numpy.transpose: axis d of the view is axis axes[d] of the array. The axes are a braced list or any range.
template <class Array>
auto permuted(Array&& array, const detail::axis_choice& axes) {
  const detail::view_parts parts("permuted", detail::as_view(array));
  const auto order = axes.permutation("permuted", parts.shape);
  auto turned = parts;
  for (int d = 0; d < parts.shape.rank; ++d) {
    turned.shape.extent[d] = parts.shape.extent[order[d]];
    turned.strides[d] = parts.strides[order[d]];
  }
  return turned.view();
}

GPUKIT_END_NAMESPACE
