// Reductions made from another and a functor, which goes before its elements or after its result.
#pragma once

#include <gpukit/detail/device/lazy_sources.cuh>
#include <gpukit/detail/operators/adaptors.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Calls a functor with an element, or with the parts of a tuple.
template <class F, class T>
struct element_call : mapped_element<F, T> {
  __device__ static auto call(const F& f, const T& x) { return f(x); }
};

template <class F, class... Parts>
struct element_call<F, cuda::std::tuple<Parts...>> : mapped_element<F, Parts...> {
  __device__ static auto call(const F& f, const cuda::std::tuple<Parts...>& x) { return cuda::std::apply(f, x); }
};

template <class Reduction, class F, class T>
struct mapped_of : Reduction {
  using typename Reduction::running;

  F f;

  [[nodiscard]] __device__ running take(const running& r, const T& x, index_t index) const {
    return Reduction::take(r, element_call<F, T>::call(f, x), index);
  }

  template <class Vector>
  [[nodiscard]] __device__ running take_tile(const running& r, const Vector& vector) const {
    const auto values = evaluate<Vector::size>([&](int i) { return element_call<F, T>::call(f, vector[i]); });
    return Reduction::take_tile(r, with_indices<Vector::size>(values, vector.first, vector.step));
  }
};

template <class F, class Op>
struct mapped_before {
  F f;
  Op op;

  template <class T>
  [[nodiscard]] auto for_element() const {
    using value = typename element_call<F, T>::type;
    return mapped_of<reduction_t<Op, value>, F, T>{make_reduction<value>(op), f};
  }

  /// The operand skips too, or an extreme with nothing left would not be NaN.
  [[nodiscard]] auto skipping_nan() const {
    return without_nan<mapped_before<F, decltype(ops::skip_nan(op))>>{{f, ops::skip_nan(op)}};
  }
};

template <class Reduction, class G>
struct then_of : Reduction {
  G g;

  [[nodiscard]] __host__ __device__ typename mapped_element<G, typename Reduction::result_type>::type
  result(const typename Reduction::state& s) const {
    return g(Reduction::result(s));
  }
};

template <class Op, class G>
struct followed_by {
  Op op;
  G g;

  template <class T>
  [[nodiscard]] then_of<reduction_t<Op, T>, G> for_element() const {
    return {make_reduction<T>(op), g};
  }

  [[nodiscard]] auto skipping_nan() const { return followed_by<decltype(ops::skip_nan(op)), G>{ops::skip_nan(op), g}; }
};

} // namespace detail

namespace ops {

/// `op` over f of each element. A tuple, as from a zip, reaches f as separate arguments. f is __host__ __device__.
template <class F, class Op>
detail::mapped_before<F, Op> mapped(F f, Op op) {
  return {f, op};
}

/// g of the result of `op`, computed once for each result. g is __host__ __device__.
template <class Op, class G>
detail::followed_by<Op, G> then(Op op, G g) {
  return {op, g};
}

} // namespace ops
GPUKIT_END_NAMESPACE
