// Views: how arrays are handed to gpukit. A view owns nothing and is a cuda::std::mdspan.
#pragma once

#include <gpukit/detail/shapes/array_info.cuh>

GPUKIT_BEGIN_NAMESPACE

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

GPUKIT_END_NAMESPACE
