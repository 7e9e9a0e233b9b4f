// Sources: lazy arrays that go wherever an input view goes. They keep views, so their arrays must outlive them.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/core/needs_cuda.cuh>
#else

#include <gpukit/detail/device/lazy_sources.cuh>
#include <gpukit/detail/runtime/checked_call.cuh>
#include <gpukit/runtime.cuh>
#include <gpukit/view.cuh>

#include <cuda/std/functional>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <int Rank>
index_source<Rank> indices_of(const char* function, const shape& s) {
  check_extents(function, "the shape", s, 1);
  index_source<Rank> source{};
  for (int d = 0; d < Rank; ++d) source.extent[d] = s.extent[d];
  return source;
}

} // namespace detail

/// Inputs of one shape, side by side. A functor gets their elements as separate arguments, a reduction as a tuple.
template <class... Inputs>
auto zip(Inputs&&... inputs) {
  static_assert(sizeof...(Inputs) > 0, "gpukit::zip takes at least one input");
  const detail::shape shapes[] = {detail::as_source(inputs).shape()...};
  for (std::size_t i = 1; i < sizeof...(Inputs); ++i) {
    if (shapes[i] != shapes[0])
      detail::check_shape("zip", ("input " + std::to_string(i)).c_str(), shapes[i], shapes[0]);
  }
  return detail::zip_source<detail::source_t<Inputs>...>{{detail::as_source(inputs)...}};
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
  return detail::indices_of<rank>("indices", {static_cast<std::int64_t>(extents)...});
}

/// An array with the shape of `like`, whose element is values[i] wherever the coordinate along `axis` is i.
template <class Values, class Like>
auto broadcast(Values&& values, Like&& like, int axis) {
  using vector = decltype(detail::as_view(values));
  static_assert(vector::rank() == 1, "gpukit::broadcast takes values with one axis");
  using element = typename vector::value_type;
  constexpr int rank = detail::source_t<Like>::traits.rank;

  const detail::shape shape = detail::as_source(like).shape();
  const detail::array_info array = detail::describe(detail::as_view(values));
  const auto positions = detail::indices_of<rank>("broadcast", shape);
  detail::check_axis("broadcast", axis, shape);
  detail::check_shape("broadcast", "values", array.shape, {shape.extent[axis]});
  detail::index_t run = 1;
  for (int d = axis + 1; d < rank; ++d) run *= shape.extent[d];

  using divisor = detail::divisor<detail::index_t>;
  const auto at_least_one = [](detail::index_t n) { return divisor(detail::larger<detail::index_t>(n, 1)); };
  return detail::broadcast_source<element, rank>{positions, detail::array_source<element, 1, false>(array),
                                                 at_least_one(run), at_least_one(shape.extent[axis])};
}

GPUKIT_END_NAMESPACE

#endif
