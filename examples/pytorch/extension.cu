// gpukit's calls as PyTorch operators, on its tensors and its current stream.
#include <gpukit/concat.cuh>
#include <gpukit/fused.cuh>
#include <gpukit/minmax.cuh>
#include <gpukit/segments.cuh>
#include <gpukit/transpose.cuh>

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

namespace {

constexpr int most_axes = 5;

template <class T, int Rank = most_axes>
auto view_of(const at::Tensor& tensor) {
  return gpukit::strided<Rank>(static_cast<T*>(tensor.data_ptr()), tensor.sizes(), tensor.strides());
}

/// Calls work(T{}, stream) on the tensor's device, with its element type.
template <class Work>
void dispatch(const at::Tensor& tensor, Work work) {
  const c10::cuda::CUDAGuard on_its_device(tensor.device());
  cudaStream_t stream = c10::cuda::getCurrentCUDAStream();
  if (tensor.scalar_type() == at::kFloat) return work(float{}, stream);
  if (tensor.scalar_type() == at::kHalf) return work(__half{}, stream);
  TORCH_CHECK_TYPE(tensor.scalar_type() == at::kByte, "this example takes float32, float16 and uint8");
  work(std::uint8_t{}, stream);
}

/// The least and the greatest element, as a tensor of two.
at::Tensor minmax(const at::Tensor& in) {
  at::Tensor out = at::empty({2}, in.options());
  dispatch(in, [&](auto x, cudaStream_t stream) {
    using T = decltype(x);
    auto* const both = static_cast<gpukit::minmax_result<T>*>(out.data_ptr());
    gpukit::reduce_into(view_of<T>(in), both, gpukit::ops::minmax{}, stream);
  });
  return out;
}

template <class Op>
at::Tensor along(const at::Tensor& in, std::int64_t axis) {
  TORCH_CHECK_INDEX(axis >= 0 && axis < in.dim(), "the tensor has no axis ", axis);
  std::vector<std::int64_t> kept = in.sizes().vec();
  kept.erase(kept.begin() + axis);
  const at::ScalarType sum_type = in.is_floating_point() ? at::kFloat : at::kUInt64;
  at::Tensor out =
      at::empty(kept, in.options().dtype(std::is_same_v<Op, gpukit::ops::sum> ? sum_type : in.scalar_type()));
  dispatch(in, [&](auto x, cudaStream_t stream) {
    using T = decltype(x);
    gpukit::reduce_axis(view_of<T>(in), axis, view_of<gpukit::result_t<Op, T>, most_axes - 1>(out), Op{}, stream);
  });
  return out;
}

/// in.permute(axes).contiguous()
at::Tensor permute(const at::Tensor& in, at::IntArrayRef axes) {
  at::Tensor out = at::empty(in.permute(axes).sizes(), in.options());
  std::vector<std::int64_t> all = axes.vec();
  while (all.size() < most_axes) all.push_back(all.size());
  dispatch(in, [&](auto x, cudaStream_t stream) {
    gpukit::permute(view_of<decltype(x)>(in), view_of<decltype(x)>(out), all, stream);
  });
  return out;
}

/// PyTorch builds extensions without the conversions of __half.
__host__ __device__ float as_float(__half x) { return __half2float(x); }
__host__ __device__ float as_float(float x) { return x; }

struct share_of_total {
  template <class T>
  __device__ float operator()(T x, gpukit::logsumexp_result<float> r) const {
    return __expf(as_float(x) - r.max) / r.sum;
  }
};

at::Tensor softmax(const at::Tensor& in, std::int64_t axis) {
  TORCH_CHECK_INDEX(axis >= 0 && axis < in.dim(), "the tensor has no axis ", axis);
  at::Tensor out = at::empty(in.sizes(), in.options());
  dispatch(in, [&](auto x, cudaStream_t stream) {
    using T = decltype(x);
    if constexpr (std::is_integral_v<T>) {
      TORCH_CHECK_TYPE(false, "softmax takes floating-point numbers");
    } else {
      gpukit::reduce_then_transform(view_of<T>(in), axis, gpukit::discard, gpukit::ops::logsumexp{}, view_of<T>(out),
                                    share_of_total{}, stream);
    }
  });
  return out;
}

/// The greatest of each column, in the rows from one offset to the next.
at::Tensor segment_max(const at::Tensor& in, const at::Tensor& offsets) {
  TORCH_CHECK_VALUE(in.dim() == 2 && offsets.dim() == 1 && offsets.numel() > 0, "expected a matrix and its offsets");
  TORCH_CHECK_TYPE(offsets.scalar_type() == at::kLong, "offsets must be int64");
  at::Tensor out = at::empty({offsets.numel() - 1, in.size(1)}, in.options());
  dispatch(in, [&](auto x, cudaStream_t stream) {
    using T = decltype(x);
    gpukit::reduce_segments(view_of<T, 2>(in), view_of<std::int64_t, 1>(offsets), view_of<T, 2>(out),
                            gpukit::ops::max{}, stream);
  });
  return out;
}

struct square {
  template <class T>
  __host__ __device__ float operator()(T x) const {
    return as_float(x) * as_float(x);
  }
};

/// The sum of squares of each tensor in a list, in one launch. A concat takes contiguous arrays, so others are copied.
at::Tensor sums_of_squares(at::TensorList tensors) {
  TORCH_CHECK_VALUE(!tensors.empty(), "the list is empty");
  const auto count = static_cast<std::int64_t>(tensors.size());
  at::Tensor out = at::empty({count}, tensors[0].options().dtype(at::kFloat));
  dispatch(tensors[0], [&](auto x, cudaStream_t stream) {
    using T = decltype(x);
    std::vector<at::Tensor> dense;
    std::vector<cuda::std::span<const T>> arrays;
    for (const at::Tensor& tensor : tensors) {
      TORCH_CHECK_TYPE(tensor.options().type_equal(tensors[0].options()), "the tensors differ in type");
      arrays.emplace_back(static_cast<const T*>(dense.emplace_back(tensor.contiguous()).data_ptr()), tensor.numel());
    }
    gpukit::reduce_each(gpukit::map(gpukit::concat(arrays), square{}), view_of<float, 1>(out), gpukit::ops::sum{},
                        stream);
  });
  return out;
}

} // namespace

TORCH_LIBRARY(gpukit, library) {
  library.def("minmax", minmax);
  library.def("sum", along<gpukit::ops::sum>);
  library.def("amax", along<gpukit::ops::max>);
  library.def("permute", permute);
  library.def("softmax", softmax);
  library.def("segment_max", segment_max);
  library.def("sums_of_squares", sums_of_squares);
}
