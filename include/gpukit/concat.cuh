// Many arrays as one, so that a call takes them all in one launch.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/core/needs_cuda.cuh>
#else

#include <gpukit/detail/concat/checks.cuh>
#include <gpukit/detail/concat/each.cuh>
#include <gpukit/elementwise.cuh>
#include <gpukit/reduce.cuh>

GPUKIT_BEGIN_NAMESPACE

/// A host range of contiguous arrays with one element type, as one array of one axis. It keeps a copy of the list, but
/// not of the data. Unless the elements are const, it is also an output.
template <class Arrays>
auto concat(Arrays&& arrays) {
  // nvcc 12.4 garbles the names of members of a decltype here.
  using view_type = cuda::std::remove_cv_t<decltype(detail::as_view(*std::begin(arrays)))>;
  using element = typename view_type::value_type;
  const detail::concat_source<element> all(
      std::make_shared<const detail::array_list>(int{sizeof(element)}, [&](auto visit) {
        for (auto&& array : arrays) visit(detail::describe(detail::as_view(array)));
      }));
  if constexpr (cuda::std::is_const_v<typename view_type::element_type>) {
    return all;
  } else {
    return detail::writable<detail::concat_source<element>>{all};
  }
}

/// The same for a braced list of views.
template <class Array>
auto concat(std::initializer_list<Array> arrays) {
  return gpukit::concat(std::vector<Array>(arrays));
}

/// out[i] is the reduction of the input's part in array i of the concats that it holds. Indices in results count from
/// that array's start, and an empty array gives what an empty segment does. Does not wait.
template <class Policy = automatic, class Input, class Output, class Op>
void reduce_each(Input&& input, Output&& out, const Op& op, stream_view stream = {}) {
  constexpr const char* function = "reduce_each";
  const auto source = detail::as_source(input);
  const auto target = detail::as_output(out);
  static_assert(detail::source_t<Input>::traits.concats > 0,
                "gpukit::reduce_each takes a concat, or a source that holds one");
  auto reduction = detail::make_reduction<detail::element_t<detail::source_t<Input>>>(op);
  using out_type = typename decltype(target)::element;
  detail::check_result_fits<decltype(reduction), out_type>();

  const detail::checked_call call(function, detail::reads("input", source), detail::writes("out", target));
  int arrays = 0;
  for (const detail::array_list* list : detail::lists_of(source)) arrays = list != nullptr ? list->count() : arrays;
  detail::check_shape(function, "out", target.shape(), {arrays});
  if (arrays == 0) return;
  call.check_memory(stream.get());
  detail::launch_each<Policy, out_type>(reduction, source, target.describe(), stream.get());
}

GPUKIT_END_NAMESPACE

#endif
