// What gpukit takes as an array or a pointer, and what it says when given something else.
#pragma once

#include <gpukit/detail/core/layout.cuh>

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

template <class View>
inline constexpr bool counts_bytes =
    cuda::std::is_same_v<typename View::accessor_type, byte_accessor<typename View::element_type>>;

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
    using element = pointee<decltype(array.data())>;
    return as_view(cuda::std::mdspan<element, cuda::std::dextents<index_t, 1>>(raw_pointer(array.data()),
                                                                               static_cast<index_t>(array.size())));
  }
}

} // namespace detail
GPUKIT_END_NAMESPACE
