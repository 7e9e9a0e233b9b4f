// Reductions over segments of unequal length.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/core/needs_cuda.cuh>
#else

#include <gpukit/detail/segments/launch.cuh>
#include <gpukit/reduce.cuh>

GPUKIT_BEGIN_NAMESPACE

/// out[s] is the reduction of the rows offsets[s] to offsets[s + 1] of an input of shape [n] or [n, d]. Does not wait,
/// so it is gpukit::synchronize that throws for an offset that falls or is no row.
template <class Policy = automatic, class Input, class Offsets, class Output, class Op>
void reduce_segments(Input&& input, const Offsets& offsets, Output&& out, const Op& op, stream_view stream = {}) {
  constexpr const char* function = "reduce_segments";
  const auto source = detail::as_source(input);
  const auto cuts = detail::as_source(detail::as_view(offsets));
  const auto target = detail::as_output(out);
  auto reduction = detail::make_reduction<detail::element_t<detail::source_t<Input>>>(op);
  using offset = typename decltype(cuts)::element;
  using out_type = typename decltype(target)::element;
  constexpr int rank = detail::source_t<Input>::traits.rank;
  static_assert(detail::source_t<Input>::traits.concats == 0, "gpukit reduces a concat whole, or with reduce_each");
  static_assert((rank == 1 || rank == 2) && decltype(target)::traits.rank == rank,
                "gpukit::reduce_segments takes an input and an output that both have one axis, or both two");
  static_assert(decltype(cuts)::traits.rank == 1 && cuda::std::is_integral_v<offset> &&
                    (sizeof(offset) == 4 || sizeof(offset) == 8),
                "gpukit::reduce_segments takes offsets with one axis, of 32- or 64-bit integers");
  detail::check_result_fits<decltype(reduction), out_type>();

  const detail::checked_call call(function, detail::reads("input", source), detail::reads("offsets", cuts),
                                  detail::writes("out", target));
  if (cuts.extent[0] == 0) detail::reject(function, "offsets is empty, but must have one more than there are segments");
  detail::shape expected = source.shape();
  expected.extent[0] = cuts.extent[0] - 1;
  detail::check_shape(function, "out", target.shape(), expected);
  if (expected.size() == 0) return;
  call.check_memory(stream.get());
  detail::launch_segments<Policy, out_type, offset>(reduction, source, cuts.describe(), target.describe(),
                                                    stream.get());
}

GPUKIT_END_NAMESPACE

#endif
