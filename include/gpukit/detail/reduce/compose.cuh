// Reductions made from an operator, or from other reductions.
#pragma once

#include <gpukit/detail/reduce/reduction.cuh>

#include <cuda/std/tuple>

#include <tuple>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <class State, class Combine, bool Ordered>
struct monoid_of {
  static constexpr bool ordered = Ordered;
  using merge_with = Combine;

  State neutral;
  Combine combine;

  /// An identity written as a plain 0 must not cut wider elements down to int.
  template <class T>
  [[nodiscard]] auto for_element() const {
    if constexpr (is_number<State> && is_number<T> && !cuda::std::is_same_v<State, bool> &&
                  (sizeof(T) > sizeof(State) || (is_real<T> && !is_real<State>) ||
                   (sizeof(T) == sizeof(State) && !is_real<State> && !holds_without_loss<State, T>()))) {
      using wider = cuda::std::common_type_t<computed<State>, computed<T>>;
      return monoid_of<wider, Combine, Ordered>{convert<wider>(neutral), combine};
    } else {
      static_assert(cuda::std::is_constructible_v<State, T> || (is_number<State> && is_number<T>),
                    "the elements must convert to the type of the identity: gpukit::map can convert them");
      return *this;
    }
  }

  [[nodiscard]] __host__ __device__ State identity() const { return neutral; }
  [[nodiscard]] __device__ State merge(const State& a, const State& b) const {
    return detail::convert<State>(combine(a, b));
  }
  [[nodiscard]] __host__ __device__ State result(const State& s) const { return s; }

  template <class T>
  [[nodiscard]] __device__ State take(const State& s, const T& x) const {
    return merge(s, detail::convert<State>(x));
  }
};

/// Several reductions of the same elements.
template <class T, class Numbers, class... Reductions>
struct fused_of;

template <class T, std::size_t... I, class... Reductions>
struct fused_of<T, cuda::std::index_sequence<I...>, Reductions...> {
  using state = cuda::std::tuple<typename Reductions::state...>;
  using running = cuda::std::tuple<typename Reductions::running...>;
  using results = cuda::std::tuple<typename Reductions::result_type...>;

  static constexpr int workspace_words = (Reductions::workspace_words + ...);
  static constexpr bool ordered = (Reductions::ordered || ...);
  static constexpr bool needs_elements = (Reductions::needs_elements || ...);
  static constexpr bool idempotent = (Reductions::idempotent && ...);
  static constexpr bool uses_indices = (Reductions::uses_indices || ...);

  template <std::size_t Part>
  static constexpr int words_before = (0 + ... + (I < Part ? Reductions::workspace_words : 0));

  cuda::std::tuple<Reductions...> parts;

  [[nodiscard]] __host__ __device__ state identity() const { return {get<I>(parts).identity()...}; }
  [[nodiscard]] __host__ __device__ results result(const state& s) const {
    return {get<I>(parts).result(get<I>(s))...};
  }
  [[nodiscard]] __device__ state merge(const state& a, const state& b) const {
    return {get<I>(parts).merge(get<I>(a), get<I>(b))...};
  }
  [[nodiscard]] __device__ running start(workspace words) const {
    return {get<I>(parts).start(words.after(words_before<I>))...};
  }
  [[nodiscard]] __device__ state settle(const running& r) const { return {get<I>(parts).settle(get<I>(r))...}; }
  [[nodiscard]] __device__ running take(const running& r, const T& x, index_t index) const {
    return {get<I>(parts).take(get<I>(r), x, index)...};
  }
  template <class Tile>
  [[nodiscard]] __device__ running take_tile(const running& r, const Tile& tile) const {
    return {get<I>(parts).take_tile(get<I>(r), tile)...};
  }

private:
  template <std::size_t Part, class Tuple>
  __host__ __device__ static const auto& get(const Tuple& tuple) {
    return cuda::std::get<Part>(tuple);
  }
};

template <class... Ops>
struct fused {
  std::tuple<Ops...> ops;

  template <class T>
  [[nodiscard]] auto for_element() const {
    using all = fused_of<T, cuda::std::index_sequence_for<Ops...>, reduction_t<Ops, T>...>;
    return std::apply([](const auto&... op) { return all{{make_reduction<T>(op)...}}; }, ops);
  }
};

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
detail::fused<Ops...> fuse(Ops... ops) {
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
auto skip_nan(detail::fused<Ops...> all) {
  return std::apply([](auto... op) { return fuse(skip_nan(op)...); }, all.ops);
}

} // namespace ops
GPUKIT_END_NAMESPACE
