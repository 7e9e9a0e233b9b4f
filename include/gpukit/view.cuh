// Views: how arrays are handed to gpukit. A view owns nothing and is a cuda::std::mdspan.
#pragma once

#include <gpukit/detail/core/layout.cuh>
#include <gpukit/detail/shapes/array_info.cuh>

#include <cstddef>

struct __half2;
struct __nv_bfloat162;

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Whether copying the bytes copies the value. CUDA's pairs of halves, complex ones too, spell out a copy constructor
/// that does so.
template <class T>
inline constexpr bool is_plain_data =
    (cuda::std::is_trivially_copy_constructible_v<T> && cuda::std::is_trivially_destructible_v<T>) ||
    cuda::std::is_same_v<T, __half2> || cuda::std::is_same_v<T, __nv_bfloat162> || (is_complex<T> && sizeof(T) == 4);

/// Lets an mdspan count its strides in bytes.
template <class T>
struct byte_accessor {
  using offset_policy = byte_accessor;
  using element_type = T;
  using reference = T&;
  using data_handle_type = T*;

  __host__ __device__ T* offset(T* data, std::size_t bytes) const {
    using byte = cuda::std::conditional_t<cuda::std::is_const_v<T>, const char, char>;
    return reinterpret_cast<T*>(reinterpret_cast<byte*>(data) + bytes);
  }
  __host__ __device__ T& access(T* data, std::size_t bytes) const { return *offset(data, bytes); }
};

template <class Pointer>
using get_member = cuda::std::enable_if_t<cuda::std::is_pointer_v<decltype(cuda::std::declval<Pointer>().get())>>;

template <class Pointer>
auto* raw_pointer(Pointer pointer) {
  static_assert(cuda::std::is_pointer_v<Pointer> || is_valid<get_member, Pointer>,
                "gpukit takes a pointer here: write container.data() in place of an iterator, or view.data_handle() "
                "in place of a view");
  if constexpr (cuda::std::is_pointer_v<Pointer>) {
    return pointer;
  } else {
    return pointer.get();
  }
}

template <class Pointer>
using pointee = cuda::std::remove_pointer_t<decltype(raw_pointer(cuda::std::declval<Pointer>()))>;

} // namespace detail

/// A row-major array with the given extents. The pointer is raw, or one like thrust::device_ptr.
template <class Pointer, class... Extents>
auto view(Pointer data, Extents... extents) {
  static_assert((cuda::std::is_integral_v<Extents> && ...), "gpukit::view takes a pointer and integer extents");
  using element = detail::pointee<Pointer>;
  constexpr int rank = sizeof...(Extents);
  static_assert(rank <= detail::max_rank, "gpukit takes arrays of at most 16 axes");
  detail::check_extents("view", "the array", {static_cast<std::int64_t>(extents)...}, sizeof(element));
  return cuda::std::mdspan<element, cuda::std::dextents<std::int64_t, rank>>(detail::raw_pointer(data),
                                                                             static_cast<std::int64_t>(extents)...);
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
/// the end make up the rest.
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

/// Also takes types that derive from an mdspan, such as cuda::device_mdspan.
template <class Element, class Extents, class Layout, class Accessor>
cuda::std::mdspan<Element, Extents, Layout, Accessor>
mdspan_base(const cuda::std::mdspan<Element, Extents, Layout, Accessor>& array);

template <class T>
using mdspan_of = decltype(detail::mdspan_base(cuda::std::declval<T>()));

template <class T>
using container_members = decltype(cuda::std::declval<T&>().data(), cuda::std::declval<T&>().size());

template <class T>
using source_member = decltype(T::traits);

template <class T>
inline constexpr bool is_source = is_valid<source_member, T>;

/// Any array argument as an mdspan.
template <class Array>
auto as_view(Array&& array) {
  using given = cuda::std::remove_cvref_t<Array>;
  static_assert(!is_source<given>, "gpukit takes an array here, not a source such as a map: write the source to an "
                                   "array with gpukit::transform");
  static_assert(!cuda::std::is_constructible_v<float, given>,
                "gpukit takes an array here, not a number: capture the number in the functor of gpukit::transform");
  static_assert(is_valid<mdspan_of, given> || is_valid<container_members, given>,
                "gpukit takes a contiguous container or an mdspan here: wrap a pointer in gpukit::view(pointer, n), "
                "and give a container in place of its iterator");
  if constexpr (is_valid<mdspan_of, given>) {
    using element = typename given::element_type;
    static_assert(given::is_always_strided() &&
                      cuda::std::is_convertible_v<typename given::data_handle_type, element*> &&
                      cuda::std::is_same_v<typename given::reference, element&>,
                  "gpukit takes an mdspan with a strided layout over a plain pointer");
    static_assert(given::rank() <= max_rank, "gpukit takes arrays of at most 16 axes");
    static_assert(is_plain_data<typename given::value_type>, "gpukit takes trivially copyable elements");
    return mdspan_of<given>(array);
  } else {
    return as_view(gpukit::view(array.data(), array.size()));
  }
}

/// A stride that overflows comes out as one that check_array rejects.
template <class View>
array_info describe(const View& v) {
  using element = typename View::element_type;
  constexpr bool counts_bytes = cuda::std::is_same_v<typename View::accessor_type, byte_accessor<element>>;
  array_info array(reinterpret_cast<std::uintptr_t>(v.data_handle()), sizeof(element), alignof(element), View::rank());
  if constexpr (View::rank() > 0) {
    for (int d = 0; d < array.shape.rank; ++d) {
      array.shape.extent[d] = static_cast<index_t>(v.extent(d));
      if (__builtin_mul_overflow(v.stride(d), counts_bytes ? 1 : sizeof(element), &array.stride[d])) {
        array.stride[d] = INT64_MAX;
      }
    }
  }
  return array;
}

} // namespace detail
GPUKIT_END_NAMESPACE
