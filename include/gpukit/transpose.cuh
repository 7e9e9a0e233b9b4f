// Transposes and permutations of any trivially copyable element, bit for bit. All are asynchronous.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/core/needs_cuda.cuh>
#else

#include <gpukit/detail/runtime/checked_call.cuh>
#include <gpukit/detail/transpose/in_place.cuh>
#include <gpukit/policy.cuh>
#include <gpukit/sources.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Output axis d is input axis order[d]. Precondition: that is a permutation.
template <class Policy, class In, class Out>
void permute_views(const char* function, const In& in_view, const Out& out_view, const int* order,
                   cudaStream_t stream) {
  using element = typename In::value_type;
  static_assert(In::rank() == Out::rank(), "a gpukit transpose takes an input and an output of the same rank");
  static_assert(cuda::std::is_same_v<element, typename Out::value_type>,
                "a gpukit transpose takes an input and an output of the same element type");
  static_assert(!cuda::std::is_const_v<typename Out::element_type>, "a gpukit transpose cannot write to a const array");

  const auto source = as_source(in_view);
  const auto target = as_source(out_view);
  const checked_call call(function, reads("in", source), writes("out", target));
  const array_info in = source.describe();
  const array_info out = target.describe();
  shape permuted(in.shape.rank);
  for (int d = 0; d < permuted.rank; ++d) permuted.extent[d] = in.shape.extent[order[d]];
  check_shape(function, "out", out.shape, permuted);
  call.check_memory(stream);
  if (permuted.size() > 0) launch_move<Policy, alignof(element), In::rank()>(plan_move(in, out, order), stream);
}

} // namespace detail

/// out[c][r] = in[r][c]; or for a batch, out[b][c][r] = in[b][r][c].
template <class Policy = automatic, class In, class Out>
void transpose(const In& in, Out&& out, stream_view stream = {}) {
  const auto in_view = detail::as_view(in);
  constexpr int rank = decltype(in_view)::rank();
  static_assert(rank == 2 || rank == 3,
                "gpukit::transpose takes a matrix or a batch of them: use view(data, rows, cols)");
  constexpr int order[] = {rank == 2 ? 1 : 0, rank == 2 ? 0 : 2, 1};
  detail::permute_views<Policy>("transpose", in_view, detail::as_view(out), order, stream.get());
}

/// As numpy.transpose: axis d of out is axis axes[d] of in. The axes are a braced list or any range of integers.
template <class Policy = automatic, class In, class Out>
void permute(const In& in, Out&& out, const detail::axis_choice& axes, stream_view stream = {}) {
  const auto in_view = detail::as_view(in);
  constexpr int rank = decltype(in_view)::rank();
  static_assert(rank <= detail::max_permuted_rank, "gpukit::permute takes arrays of at most 8 axes");
  const auto order = axes.permutation("permute", detail::describe(in_view).shape);
  detail::permute_views<Policy>("permute", in_view, detail::as_view(out), order.data(), stream.get());
}

/// Transposes a contiguous row-major matrix where it lies, and returns its cols x rows view. A rectangle borrows up to
/// 64 MiB or 1/16 of its size from the stream's memory pool; if that fails, the call throws with the matrix intact.
template <class Policy = automatic, class Matrix>
auto transpose_in_place(Matrix&& matrix, stream_view stream = {}) {
  const auto matrix_view = detail::as_view(matrix);
  using element = typename decltype(matrix_view)::element_type;
  static_assert(decltype(matrix_view)::rank() == 2,
                "gpukit::transpose_in_place takes a matrix: use view(data, rows, cols)");
  static_assert(!cuda::std::is_const_v<element>, "a gpukit transpose cannot write to a const array");

  constexpr const char* function = "transpose_in_place";
  const detail::checked_call call(function, detail::writes("matrix", detail::as_source(matrix_view)));
  const detail::array_info array = detail::describe(matrix_view);
  if (array.shape.size() > 0 && !array.is_contiguous()) {
    detail::reject(function, "matrix has " + detail::strides_text(array) + ", but must be contiguous and row-major");
  }
  call.check_memory(stream.get());
  const std::int64_t budget = detail::in_place_scratch_budget(array.shape.size() * array.element_bytes);
  detail::run_in_place<Policy, alignof(element)>(array, budget, stream.get());
  return gpukit::view(matrix_view.data_handle(), array.shape.extent[1], array.shape.extent[0]);
}

GPUKIT_END_NAMESPACE

#endif
