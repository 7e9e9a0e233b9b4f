// From a source to its walk.
#pragma once

#include <gpukit/detail/device/lazy_sources.cuh>
#include <gpukit/detail/shapes/strip_walk.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Whether a leaf of a source is an operand of its walk, which a broadcast is not.
template <class Leaf>
inline constexpr bool is_walked = cuda::std::remove_cvref_t<Leaf>::traits.arrays == 1;

/// The arrays that a walk over the source moves through, in the order of its operands.
template <class Source>
cuda::std::array<array_info, Source::traits.arrays> walked_arrays(Source source) {
  cuda::std::array<array_info, Source::traits.arrays> arrays;
  [[maybe_unused]] int count = 0;
  source.for_each_leaf([&](const auto& leaf) {
    if constexpr (is_walked<decltype(leaf)>) arrays[count++] = leaf.describe();
  });
  return arrays;
}

/// Contiguity is known from the types, so contiguous arrays compile only the simple walk.
template <bool InOrder = false, class Source>
auto plan_walk(const Source& source, bool with_indices = false) {
  constexpr source_traits traits = Source::traits;
  constexpr int n = traits.vector_size();
  const auto arrays = walked_arrays(source);
  if constexpr (traits.contiguous) {
    return plan_flat_walk<n, traits.arrays>(source.shape().size(), arrays.data());
  } else {
    const auto axes =
        axes_of<1 + traits.arrays>(source.shape(), arrays.data(), traits.arrays, with_indices || traits.uses_indices);
    if constexpr (InOrder) {
      return plan_row_walk<n, traits.rank>(axes, arrays.data(), traits.arrays, true);
    } else {
      return plan_strip_walk<n, traits.rank, traits.strip_unroll()>(axes, arrays.data(), traits.arrays);
    }
  }
}

} // namespace detail
GPUKIT_END_NAMESPACE
