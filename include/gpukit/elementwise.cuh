// transform, add and fill. All are asynchronous; each output may be exactly one of the inputs.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/core/needs_cuda.cuh>
#else

#include <gpukit/detail/core/arithmetic.cuh>
#include <gpukit/detail/transform/launch.cuh>
#include <gpukit/policy.cuh>
#include <gpukit/sources.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Checks the arguments, then writes `source`, which reads only from `inputs`, to `out`.
template <class Policy, class Out, class Source, class... Inputs>
void assign(const char* function, const Out& out, const Source& source, cudaStream_t stream,
            argument<Inputs>... inputs) {
  const checked_call call(function, inputs..., writes("out", out, role::output_or_input));
  const shape s = out.shape();
  (check_shape(function, inputs.name, inputs.source.shape(), s), ...);
  if (s.size() == 0) return;
  call.check_memory(stream);
  launch_transform<Policy>(out, source, stream);
}

/// a + b, computed so that no sum is lost that the output has room for.
template <class Out>
struct add_for {
  template <class A, class B>
  __device__ auto operator()(const A& a, const B& b) const {
    using cuda::std::is_integral_v;
    static_assert(!is_integral_v<Out> || !(is_real<A> || is_real<B>),
                  "gpukit::add cannot write floating-point sums to an array of integers");
    if constexpr (holds_without_loss<Out, A>() && holds_without_loss<Out, B>()) {
      return add_as<Out>(a, b);
    } else if constexpr (is_complex<Out> && is_number<real_t<A>> && is_number<real_t<B>>) {
      const add_for<real_t<Out>> add_parts;
      return Out(convert<real_t<Out>>(add_parts(real_of(a), real_of(b))),
                 convert<real_t<Out>>(add_parts(imag_of(a), imag_of(b))));
    } else if constexpr (is_integral_v<A> && is_integral_v<B> && is_number<Out>) {
      // An integer output wraps in its own width. Any other gets the true sum.
      using exact = cuda::std::conditional_t<(sizeof(A) < 8 && sizeof(B) < 8), std::int64_t, __int128_t>;
      return add_as<cuda::std::conditional_t<is_integral_v<Out> && !cuda::std::is_same_v<Out, bool>, Out, exact>>(a, b);
    } else if constexpr (is_number<A> && is_number<B> && is_number<Out>) {
      return add_as<cuda::std::common_type_t<computed<A>, computed<B>, computed<Out>>>(a, b);
    } else {
      return detail::convert<computed<A>>(a) + detail::convert<computed<B>>(b);
    }
  }

private:
  template <class T, class A, class B>
  __device__ static T add_as(const A& a, const B& b) {
    return plus{}(detail::convert<T>(a), detail::convert<T>(b));
  }
};

template <class T>
struct constant {
  T value;
  __device__ T operator()() const { return value; }
};

} // namespace detail

/// out[i] = f(input[i]); for a zip, out[i] = f(a[i], b[i], ...). The result is converted to out's element type.
/// For a zip of outputs, f returns a cuda::std::tuple.
template <class Policy = automatic, class Input, class Output, class F>
void transform(Input&& input, Output&& out, F f, stream_view stream = {}) {
  detail::assign<Policy>("transform", detail::as_target(out), gpukit::map(input, f), stream.get(),
                         detail::reads("input", detail::as_source(input)));
}

/// out[i] = a[i] + b[i]. Integers wrap.
template <class Policy = automatic, class A, class B, class Output>
void add(A&& a, B&& b, Output&& out, stream_view stream = {}) {
  const auto target = detail::as_target(out);
  const auto left = detail::as_source(a);
  const auto right = detail::as_source(b);
  const detail::zip_source<detail::source_t<A>, detail::source_t<B>> both{{left, right}};
  using add_op = detail::add_for<typename decltype(target)::element>;
  detail::assign<Policy>("add", target, gpukit::map(both, add_op{}), stream.get(), detail::reads("a", left),
                         detail::reads("b", right));
}

/// out[i] = value.
template <class Policy = automatic, class Output, class T>
void fill(Output&& out, const T& value, stream_view stream = {}) {
  const auto target = detail::as_target(out);
  using element = typename decltype(target)::element;
  static_assert(cuda::std::is_convertible_v<T, element> ||
                    (detail::is_number<T> && detail::is_number<detail::real_t<element>>),
                "gpukit::fill takes a value that converts to the element type of out");
  const detail::constant<element> constant{detail::convert<element>(value)};
  detail::assign<Policy>("fill", target, gpukit::map(detail::zip_source<>{}, constant), stream.get());
}

GPUKIT_END_NAMESPACE

#endif
