// From a source to its checked arrays and its walk: the steps that every algorithm over sources shares.
#pragma once

#include <gpukit/detail/shapes/strip_walk.cuh>
#include <gpukit/sources.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// An argument of a public function, with the names that errors give it.
template <class Source>
struct named {
  const char* function;
  const char* name;
  Source source;

  /// Calls check(name, array) on each array that the source reads. Those of a zip go by their number.
  template <class Check>
  void each_array(Check check) const {
    Source leaves = source;
    static constexpr const char* numbered[] = {"input 0", "input 1", "input 2", "input 3", "a later input"};
    int count = 0;
    leaves.for_each_leaf([&](const auto&) { ++count; });
    int i = 0;
    leaves.for_each_leaf(
        [&](const auto& leaf) { check(count == 1 ? name : numbered[smaller(i++, 4)], leaf.describe()); });
  }

  void check_arrays() const {
    each_array([&](const char* argument, const array_info& array) { check_array(function, argument, array); });
  }

  void check_apart_from(const array_info& out, bool may_coincide = false) const {
    each_array([&](const char* argument, const array_info& array) {
      if (!may_coincide || !coincide(array, out)) check_disjoint(function, argument, array, out);
    });
  }

  void check_reachable(cudaStream_t stream) const {
    each_array([&](const char* argument, const array_info& array) {
      detail::check_reachable(function, argument, array, stream);
    });
  }
};

template <class Input>
named<source_t<Input>> name_input(const char* function, const char* name, Input&& input) {
  return {function, name, as_source(input)};
}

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
