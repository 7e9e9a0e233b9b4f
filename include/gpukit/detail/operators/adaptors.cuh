// Reductions made from an operator, or from other reductions.
#pragma once

#include <gpukit/detail/core/arithmetic.cuh>
#include <gpukit/detail/operators/reduction.cuh>

#include <cuda/std/tuple>

#include <tuple>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <class Complex, class Real>
struct with_parts;
template <template <class> class Complex, class Old, class Real>
struct with_parts<Complex<Old>, Real> {
  using type = Complex<Real>;
};

/// The identity's type, or the common type of the two if the identity's is too narrow for the elements.
template <class Identity, class Element>
auto find_type_for() {
  constexpr bool are_numbers = is_number<real_t<Identity>> && is_number<real_t<Element>>;
  if constexpr (!are_numbers || cuda::std::is_same_v<Identity, bool> || holds_without_loss<Identity, Element>()) {
    return cuda::std::type_identity<Identity>{};
  } else if constexpr (is_complex<Identity> || is_complex<Element>) {
    return with_parts<cuda::std::conditional_t<is_complex<Identity>, Identity, Element>,
                      typename decltype(find_type_for<real_t<Identity>, real_t<Element>>())::type>{};
  } else {
    return cuda::std::common_type<computed<Identity>, computed<Element>>{};
  }
}

template <class Combine, class T>
using combined = decltype(cuda::std::declval<const Combine&>()(cuda::std::declval<T>(), cuda::std::declval<T>()));

/// Half and fp8 types combine in float, and are rounded once at the end.
template <class Result, class Combine, bool Ordered>
struct monoid_of {
  static constexpr bool ordered = Ordered;
  static constexpr bool merges_by_plus = cuda::std::is_same_v<Combine, plus>;
  using state = computed<Result>;

  Result neutral;
  Combine combine;

  template <class T>
  [[nodiscard]] auto for_element() const {
    using wider = typename decltype(find_type_for<Result, number_behind<T>>())::type;
    static_assert(cuda::std::is_constructible_v<computed<wider>, T> ||
                      (is_number<real_t<wider>> && is_number<real_t<T>>),
                  "the elements must convert to the type of the identity: gpukit::map can convert them");
    return monoid_of<wider, Combine, Ordered>{detail::convert<wider>(neutral), combine};
  }

  [[nodiscard]] __host__ __device__ state identity() const { return detail::convert<state>(neutral); }
  [[nodiscard]] __host__ __device__ Result result(const state& s) const { return detail::convert_back<Result>(s); }

  [[nodiscard]] __device__ state merge(const state& a, const state& b) const {
    if constexpr (combines_states()) {
      return detail::convert<state>(combine(a, b));
    } else {
      return detail::convert<state>(combine(result(a), result(b)));
    }
  }

  template <class T>
  [[nodiscard]] __device__ state take(const state& s, const T& x) const {
    return merge(s, detail::convert<state>(x));
  }

private:
  /// An operator for a narrow type may take nothing wider. Asking any other about floats could fail to compile.
  __host__ __device__ static constexpr bool combines_states() {
    if constexpr (is_narrow_real<Result>) return is_valid<combined, Combine, float>;
    return true;
  }
};

/// Several reductions of the same elements.
template <class T, class Numbers, class... Reductions>
struct several_of;

template <class T, std::size_t... Each, class... Reductions>
struct several_of<T, cuda::std::index_sequence<Each...>, Reductions...> {
  using state = cuda::std::tuple<typename Reductions::state...>;
  using running = cuda::std::tuple<typename Reductions::running...>;
  using results = cuda::std::tuple<typename Reductions::result_type...>;

  static constexpr int workspace_words = (Reductions::workspace_words + ...);
  static constexpr bool ordered = (Reductions::ordered || ...);
  static constexpr bool needs_elements = (Reductions::needs_elements || ...);
  static constexpr bool idempotent = (Reductions::idempotent && ...);
  static constexpr bool uses_indices = (Reductions::uses_indices || ...);

  template <std::size_t Part>
  static constexpr int words_before = (0 + ... + (Each < Part ? Reductions::workspace_words : 0));

  cuda::std::tuple<Reductions...> parts;

  [[nodiscard]] __host__ __device__ state identity() const { return {get<Each>(parts).identity()...}; }
  [[nodiscard]] __device__ state of_nothing() const { return {get<Each>(parts).of_nothing()...}; }
  [[nodiscard]] __host__ __device__ results result(const state& s) const {
    return {get<Each>(parts).result(get<Each>(s))...};
  }
  [[nodiscard]] __device__ state merge(const state& a, const state& b) const {
    return {get<Each>(parts).merge(get<Each>(a), get<Each>(b))...};
  }
  [[nodiscard]] __device__ running start(workspace words) const {
    return {get<Each>(parts).start(words.after(words_before<Each>))...};
  }
  [[nodiscard]] __device__ state settle(const running& r) const { return {get<Each>(parts).settle(get<Each>(r))...}; }
  [[nodiscard]] __device__ running take(const running& r, const T& x, index_t index) const {
    return {get<Each>(parts).take(get<Each>(r), x, index)...};
  }
  template <class Vector>
  [[nodiscard]] __device__ running take_tile(const running& r, const Vector& vector) const {
    return {get<Each>(parts).take_tile(get<Each>(r), vector)...};
  }

private:
  template <std::size_t Part, class Tuple>
  __host__ __device__ static const auto& get(const Tuple& tuple) {
    return cuda::std::get<Part>(tuple);
  }
};

template <class... Ops>
struct several {
  std::tuple<Ops...> ops;

  template <class T>
  [[nodiscard]] auto for_element() const {
    using all = several_of<T, cuda::std::index_sequence_for<Ops...>, reduction_t<Ops, T>...>;
    return std::apply([](const auto&... op) { return all{{make_reduction<T>(op)...}}; }, ops);
  }
};

/// The elements of a zip count as NaN if any of them is.
template <class... Elements>
__host__ __device__ bool is_nan(const cuda::std::tuple<Elements...>& all) {
  return cuda::std::apply([](const auto&... each) { return (is_nan(each) || ...); }, all);
}

template <class Reduction>
struct without_nan_of : Reduction {
  using typename Reduction::running;

  [[nodiscard]] __device__ running take(const running& r, const typename Reduction::element& x, index_t index) const {
    return is_nan(x) ? r : Reduction::take(r, x, index);
  }
  void take_tile() const = delete; // hides the one that would not look for NaN
};

template <class Op>
struct without_nan {
  Op op;

  template <class T>
  [[nodiscard]] without_nan_of<reduction_t<Op, T>> for_element() const {
    return {make_reduction<T>(op)};
  }
};

template <class Op>
using skipping_nan_member = decltype(&Op::skipping_nan);

} // namespace detail

namespace ops {

/// Reduces by an associative and commutative operator, for which combine(identity, x) is x.
template <class State, class Combine>
detail::monoid_of<State, Combine, false> monoid(State identity, Combine combine) {
  return {identity, combine};
}

/// Reduces by an operator that is only associative. The result is that of a serial fold in row-major order.
template <class State, class Combine>
detail::monoid_of<State, Combine, true> in_order(State identity, Combine combine) {
  return {identity, combine};
}

/// Several reductions in one pass. The result is a cuda::std::tuple of theirs.
template <class... Ops>
detail::several<Ops...> fuse(Ops... ops) {
  static_assert(sizeof...(Ops) > 0, "gpukit::ops::fuse takes at least one reduction");
  return {{ops...}};
}

/// The reduction of the elements that are not NaN. With none left, an extreme is NaN and its index -1.
template <class Op>
auto skip_nan(Op op) {
  if constexpr (detail::is_valid<detail::skipping_nan_member, Op>) {
    return op.skipping_nan();
  } else {
    return detail::without_nan<Op>{op};
  }
}

template <class... Ops>
auto skip_nan(detail::several<Ops...> all) {
  return std::apply([](auto... op) { return fuse(skip_nan(op)...); }, all.ops);
}

} // namespace ops
GPUKIT_END_NAMESPACE
