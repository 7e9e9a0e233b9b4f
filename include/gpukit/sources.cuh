// Sources: lazy arrays that go wherever an input view goes. They keep views, so their arrays must outlive them.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/core/needs_cuda.cuh>
#else

#include <gpukit/detail/device/target.cuh>
#include <gpukit/detail/runtime/checked_call.cuh>
#include <gpukit/runtime.cuh>
#include <gpukit/view.cuh>

#include <cuda/std/functional> // for callers: the manual uses its functors without including it

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// `values` in the shape of `like`, with axis d of the one along axis along(d) of the other.
template <class Values, class Like, class Along>
auto broadcast_along(Values&& values, Like&& like, Along along) {
  using view_type = decltype(as_view(values));
  constexpr int rank = source_t<Like>::traits.rank;
  static_assert(view_type::rank() <= rank,
                "gpukit::broadcast takes values with no more axes than the array they are like");
  const array_info given = describe(as_view(values));
  array_info stretched(given.address, given.element_bytes, given.alignment, rank);
  stretched.shape = as_source(like).shape();
  check_extents("broadcast", "like", stretched.shape, 1);
  for (int d = 0; d < rank; ++d) stretched.stride[d] = 0;
  shape expected = given.shape;
  for (int d = 0; d < given.shape.rank; ++d) {
    const int axis = along(d, given.shape, stretched.shape);
    if (given.shape.extent[d] == 1) continue;
    expected.extent[d] = stretched.shape.extent[axis];
    stretched.stride[axis] = given.stride[d];
  }
  check_shape("broadcast", "values", given.shape, expected);
  return broadcast_source<typename view_type::value_type, rank>(stretched);
}

} // namespace detail

/// In a zip of outputs, stands for one that is not stored.
inline constexpr detail::discard_t discard{};

/// Inputs of one shape, side by side. A functor gets their elements as separate arguments, a reduction as a tuple. A
/// zip of arrays is also an output, for a functor that returns a cuda::std::tuple.
template <class... Inputs>
auto zip(Inputs&&... inputs) {
  static_assert(sizeof...(Inputs) > 0, "gpukit::zip takes at least one input");
  detail::zip_source<detail::source_t<Inputs>...> all{{detail::as_source(inputs)...}};
  if constexpr (decltype(all)::traits.concats > 1) { // it names the array that differs, which the shapes would not
    const detail::checked_call same_cuts("zip", detail::reads("input", all));
  }
  const detail::shape expected = all.shape();
  int number = 0;
  const auto check = [&](const auto& source) {
    if constexpr (!cuda::std::is_same_v<decltype(source), const detail::discard_t&>) {
      if (source.shape() != expected)
        detail::check_shape("zip", ("input " + std::to_string(number)).c_str(), source.shape(), expected);
    }
    ++number;
  };
  (check(detail::as_source(inputs)), ...);
  if constexpr ((detail::is_writable<Inputs>() && ...)) {
    return detail::writable<detail::zip_source<detail::source_t<Inputs>...>>{all};
  } else {
    return all;
  }
}

/// f of each element, computed on the GPU as it is needed.
template <class Input, class F>
auto map(Input&& input, F f) {
  return detail::map_source<detail::source_t<Input>, F>{detail::as_source(input), f};
}

/// 0, 1, 2, ... as int64, in row-major order over the given extents.
template <class... Extents>
auto indices(Extents... extents) {
  static_assert((cuda::std::is_integral_v<Extents> && ...), "gpukit::indices takes integer extents");
  constexpr int rank = sizeof...(Extents);
  static_assert(rank <= detail::max_rank, "gpukit takes arrays of at most 16 axes");
  detail::check_extents("indices", "the shape", {static_cast<std::int64_t>(extents)...}, 1);
  return detail::index_source<rank>{{static_cast<std::int64_t>(extents)...}};
}

/// `values` repeated to the shape of `like`, by NumPy's rule: axes align at the end, and unit axes stretch.
template <class Values, class Like>
auto broadcast(Values&& values, Like&& like) {
  return detail::broadcast_along(
      values, like, [](int d, const detail::shape& from, const detail::shape& to) { return d + to.rank - from.rank; });
}

/// The same, with the axes of `like` that those of `values` run along: one axis, or an ascending list.
template <class Values, class Like>
auto broadcast(Values&& values, Like&& like, const detail::axis_choice& axes) {
  constexpr const char* function = "broadcast";
  constexpr int rank = decltype(detail::as_view(values))::rank();
  if (axes.size() != rank) {
    detail::reject(function, "axes is " + axes.text() + ", but values has " + std::to_string(rank) + " axes");
  }
  return detail::broadcast_along(values, like, [&](int d, const detail::shape&, const detail::shape& to) {
    const int axis = axes.at(d, function, to);
    if (d > 0 && axis <= axes.at(d - 1, function, to))
      detail::reject(function, "axes is " + axes.text() + ", which does not ascend");
    return axis;
  });
}

GPUKIT_END_NAMESPACE

#endif
