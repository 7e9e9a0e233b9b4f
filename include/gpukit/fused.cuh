// A reduction and a transform in one pass, in either order. Neither waits, and each output may be exactly an input.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/core/needs_cuda.cuh>
#else

#include <gpukit/detail/fused/launch.cuh>
#include <gpukit/detail/fused/storing_source.cuh>
#include <gpukit/reduce.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <class Results>
auto as_results(Results&& results) {
  if constexpr (cuda::std::is_same_v<cuda::std::remove_cvref_t<Results>, discard_t>) {
    return discard_t{};
  } else {
    return as_output(results);
  }
}

} // namespace detail

/// reduce_axis into `results`, which may be gpukit::discard; and then out[i] = f(input[i]..., r), where r is the
/// result_t that element i went into.
template <class Policy = automatic, class Input, class Results, class Op, class Output, class F>
void reduce_then_transform(Input&& input, const detail::axis_choice& axes, Results&& results, const Op& op,
                           Output&& out, F f, stream_view stream = {}) {
  constexpr const char* function = "reduce_then_transform";
  using source_type = detail::source_t<Input>;
  const source_type source = detail::as_source(input);
  auto target = detail::as_target(out);
  auto kept = detail::as_results(results);
  auto reduction = detail::make_reduction<detail::element_t<source_type>>(op);
  using reduction_type = decltype(reduction);
  using out_type = detail::element_t<decltype(kept)>;
  constexpr bool keeps_results = !cuda::std::is_same_v<out_type, detail::discard_t>;

  const detail::checked_call call(function, detail::reads("input", source), detail::writes("results", kept),
                                  detail::writes("out", target, detail::role::output_or_input));
  const detail::shape shape = source.shape();
  const unsigned mask = axes.mask(function, shape);
  // Plans want a layout for discarded results too.
  auto described =
      detail::contiguous_array<typename reduction_type::result_type>(nullptr, detail::selected(shape, ~mask));
  if constexpr (keeps_results) {
    detail::check_result_fits<reduction_type, out_type>();
    described = detail::results_array(function, "results", kept.describe(), shape, mask);
  }
  detail::check_shape(function, "out", target.shape(), shape);
  detail::check_has_elements<reduction_type>(function, detail::selected(shape, mask).size(), shape);
  if (described.shape.size() == 0 || (shape.size() == 0 && !keeps_results)) return;
  call.check_memory(stream.get());

  const detail::second_step<out_type, F, detail::is_zip<source_type>> second{f};
  detail::launch_fused<Policy>(reduction, detail::with_target<decltype(target), source_type>{target, source}, second,
                               mask, described, stream.get());
}

/// transform; and then reduce_into `result`, over what f returned, converted to the types of the outputs.
template <class Policy = automatic, class Input, class Output, class F, class Pointer, class Op>
void transform_then_reduce(Input&& input, Output&& out, F f, Pointer result, const Op& op, stream_view stream = {}) {
  constexpr const char* function = "transform_then_reduce";
  const auto source = detail::as_source(input);
  auto target = detail::as_target(out);
  using storing = detail::storing_source<decltype(target), detail::map_source<detail::source_t<Input>, F>>;
  auto reduction = detail::make_reduction<typename storing::element>(op);
  detail::check_result_fits<decltype(reduction), detail::pointee<Pointer>>();

  const detail::checked_call call(function, detail::reads("input", source),
                                  detail::writes("out", target, detail::role::output_or_input),
                                  detail::writes("result", detail::as_output(gpukit::view(result))));
  const detail::shape shape = source.shape();
  detail::check_shape(function, "out", target.shape(), shape);
  detail::check_has_elements<decltype(reduction)>(function, shape.size(), shape);
  call.check_memory(stream.get());
  detail::launch_reduce<Policy>(reduction, storing{{target, {source, f}}}, detail::raw_pointer(result), stream.get());
}

GPUKIT_END_NAMESPACE

#endif
