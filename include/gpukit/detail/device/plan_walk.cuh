// From a source to its arrays, its axes and its walk.
#pragma once

#include <gpukit/detail/device/lazy_sources.cuh>
#include <gpukit/detail/shapes/strip_walk.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The arrays of a source, in the order of their operands.
template <class Source>
cuda::std::array<array_info, Source::traits.arrays> arrays_of(Source source) {
  cuda::std::array<array_info, Source::traits.arrays> arrays;
  [[maybe_unused]] int next[] = {0, Source::traits.full_arrays()};
  source.for_each_leaf([&](const auto& leaf) {
    using array = cuda::std::remove_cvref_t<decltype(leaf)>;
    array_info& info = *::new (&arrays[next[array::traits.broadcasts]++]) array_info(leaf.describe());
    const bool shifts = Source::traits.contiguous || array::shifts_when_strided;
    info.is_broadcast = array::traits.broadcasts > 0;
    info.vectors = shifts ? if_misaligned::shift : if_misaligned::gather;
    if (info.is_broadcast) info.vectors = if_misaligned::avoid;
  });
  for (int a = 0; a < Source::traits.outputs; ++a) arrays[a].vectors = if_misaligned::avoid;
  return arrays;
}

/// Flips every array of a source along the axes in the mask.
template <class Source>
void flip_arrays(Source& source, unsigned mask) {
  source.for_each_leaf([&](auto& leaf) {
    for (int d = 0; d < leaf.traits.rank; ++d) {
      if ((mask >> d & 1) == 0) continue;
      leaf.data += (leaf.extent[d] - 1) * leaf.stride[d];
      leaf.stride[d] = -leaf.stride[d];
    }
  });
}

/// The axes that run backwards through the leading array. Where the order of elements does not matter, flipping them
/// lets a walk use vectors.
template <class Source>
unsigned backward_axes([[maybe_unused]] const Source& source) {
  unsigned mask = 0;
  if constexpr (!Source::traits.contiguous && !Source::traits.uses_indices && Source::traits.concats == 0) {
    const array_info lead = arrays_of(source)[0];
    for (int d = 0; d < lead.shape.rank; ++d) mask |= lead.stride[d] < 0 && lead.shape.extent[d] > 1 ? 1U << d : 0;
  }
  return mask;
}

/// Contiguity is known from the types, so contiguous arrays compile only the simple walk.
template <bool InOrder = false, class Source>
auto plan_walk(const Source& source, const array_info* arrays, [[maybe_unused]] team_size team,
               bool with_indices = false) {
  constexpr source_traits traits = Source::traits;
  constexpr int n = traits.vector_size();
  if constexpr (traits.contiguous) {
    return plan_flat_walk<n, traits.arrays>(source.shape().size(), arrays);
  } else if constexpr (traits.concats > 0) {
    return plan_concat_walk(source, arrays, team);
  } else {
    const auto axes =
        axes_of<1 + traits.arrays>(source.shape(), arrays, traits.arrays, with_indices || traits.uses_indices);
    if constexpr (InOrder) {
      return plan_row_walk<n, traits.rank>(axes, arrays, traits.arrays, true);
    } else {
      return plan_strip_walk<n, traits.rank, traits.strip_unroll()>(axes, arrays, traits.arrays, team);
    }
  }
}

} // namespace detail
GPUKIT_END_NAMESPACE
