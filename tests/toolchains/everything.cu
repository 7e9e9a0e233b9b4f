// Every kernel, for elements of each width. It is compiled, with each toolchain, but not run.
#include <complex.h> // NOLINT(modernize-deprecated-headers): it defines a macro named I

#include <gpukit/gpukit.cuh>

#include <cuda_fp8.h>

namespace ops = gpukit::ops;
using gpukit::view;

template <class T, class Op>
void reduce_each_way(T* data, Op op) {
  auto* const out = reinterpret_cast<gpukit::result_t<Op, T>*>(data);
  gpukit::reduce_into(view(data, 6), out, op);
  gpukit::reduce_axis(view(data, 2, 3), 0, view(out, 3), op);
  gpukit::reduce_into(gpukit::strided<4>(data, {6}, {1}), out, op);
  gpukit::reduce_axis(gpukit::strided<4>(data, {6}, {1}), {0, 1}, view(out, 1, 1), op);
  const auto offsets = view<int*>(nullptr, 3);
  gpukit::reduce_segments(view(data, 6), offsets, view(out, 2), op);
  gpukit::reduce_segments(view(data, 2, 3), offsets, view(out, 2, 3), op);
  gpukit::reduce_into(gpukit::concat({view(data, 6)}), out, op);
  gpukit::reduce_each(gpukit::concat({view(data, 6)}), view(out, 1), op);
}

template <class T>
__global__ void own_kernel(T* data) {
  gpukit::atomic_combine(data, gpukit::block_reduce<64>(data[threadIdx.x], gpukit::maximum{}), gpukit::plus{});
}

struct spread {
  template <class T>
  __device__ auto operator()(T a, T b) const {
    return cuda::std::make_tuple(a, a, b);
  }
};

struct unless_alone {
  template <class T, class Result>
  __device__ T operator()(T x, const Result& result) const {
    return result.sum > 1 ? x : T{};
  }
};

template <class T>
void use_everything(T* data) {
  const auto matrix = view(data, 2, 3);
  gpukit::add(matrix, gpukit::broadcast(view(data, 3), matrix, 1), matrix);
  gpukit::fill(gpukit::pitched(data, 2, 3, 64), 1);
  gpukit::transform(gpukit::zip(gpukit::flip(matrix, 0), matrix), gpukit::zip(matrix, gpukit::discard, matrix),
                    spread{});
  gpukit::transpose(matrix, view(data, 3, 2));
  gpukit::transpose_in_place(matrix);
  reduce_each_way(data, ops::sum{});
  reduce_each_way(data, ops::minmax{});
  reduce_each_way(data, ops::argmax{});
  gpukit::reduce_then_transform(matrix, 1, gpukit::discard, ops::logsumexp{}, matrix, unless_alone{});
  gpukit::transform_then_reduce(gpukit::zip(matrix, matrix), matrix, gpukit::plus{}, data, ops::max{});
  const auto many = gpukit::concat({view(data, 6)});
  gpukit::add(many, view(data, 6), many);
  own_kernel<<<1, 64>>>(data);
}

void use_everything() {
  use_everything<unsigned char>(nullptr);
  use_everything<__half>(nullptr);
  use_everything<float>(nullptr);
  use_everything<double>(nullptr);
  reduce_each_way<float>(nullptr, ops::moments{});
  reduce_each_way<double>(nullptr, ops::moments{});
  reduce_each_way<__nv_fp8_e4m3>(nullptr, ops::minmax{});
  reduce_each_way<bool>(nullptr, ops::sum{});
  reduce_each_way<float>(nullptr, ops::exact_sum{});
  reduce_each_way<int>(nullptr, ops::in_order(0, gpukit::plus{}));
  gpukit::reduce_axis(gpukit::indices(3, 4), 0, view<std::int64_t*>(nullptr, 4), ops::sum{});
  gpukit::exact_sum(view<double*>(nullptr, 1));
  gpukit::argminmax(view<__nv_bfloat16*>(nullptr, 1));
#ifdef __cpp_exceptions
  gpukit::streamed::reduce(view<float*>(nullptr, 1), ops::fuse(ops::sum{}, ops::skip_nan(ops::min{})));
#endif
}
