// The form of a reduction, which docs/reductions.md describes, with its optional parts filled in. Kernels see only
// this.
#pragma once

#include <gpukit/detail/core/convert.cuh>
#include <gpukit/detail/device/workspace.cuh>
#include <gpukit/detail/shapes/array_info.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <class T>
using ref = const T&;

template <class Op, class T>
using bound_member = decltype(cuda::std::declval<ref<Op>>().template for_element<T>());

/// A reduction that is generic over element types, as the one for T.
template <class T, class Op>
auto bound_to(const Op& op) {
  if constexpr (is_valid<bound_member, Op, T>) {
    return op.template for_element<T>();
  } else {
    return op;
  }
}

template <class Op>
using identity_member = decltype(cuda::std::declval<ref<Op>>().identity());
template <class Op, class... Arguments>
using take_member = decltype(cuda::std::declval<ref<Op>>().take(cuda::std::declval<Arguments>()...));
template <class Op, class... Arguments>
using take_tile_member = decltype(cuda::std::declval<ref<Op>>().take_tile(cuda::std::declval<Arguments>()...));
template <class Op>
using of_nothing_member = decltype(cuda::std::declval<ref<Op>>().of_nothing());
template <class Op>
using start_member = decltype(cuda::std::declval<ref<Op>>().start(workspace{}));
template <class Op>
using ordered_member = cuda::std::enable_if_t<Op::ordered>;
template <class Op>
using needs_elements_member = cuda::std::enable_if_t<Op::needs_elements>;
template <class Op>
using idempotent_member = cuda::std::enable_if_t<Op::idempotent>;
template <class Op>
using merges_by_plus_member = cuda::std::enable_if_t<Op::merges_by_plus>;
/// An adaptor takes indices only to pass them on, and says when no reduction inside it looks at them.
template <class Op>
using passes_indices_on = cuda::std::enable_if_t<!Op::uses_indices>;

template <class Op, bool = is_valid<start_member, Op>>
struct running_form {
  using type = identity_member<Op>;
  static constexpr int words = 0;
};
template <class Op>
struct running_form<Op, true> {
  using type = start_member<Op>;
  static constexpr int words = Op::workspace_words;
};

template <class Op, class T>
struct reduction {
  static_assert(is_valid<identity_member, Op>,
                "gpukit takes a reduction here: one from gpukit::ops, or a type with identity, take, merge and result");

  using element = T;
  using state = identity_member<Op>;
  using running = typename running_form<Op>::type; ///< what a thread keeps while it takes elements
  using result_type = decltype(cuda::std::declval<ref<Op>>().result(cuda::std::declval<state>()));

  static constexpr int workspace_words = running_form<Op>::words;
  static constexpr int workspace_bytes = workspace_words * sizeof(std::uint64_t);
  static constexpr bool takes_index = !is_valid<take_member, Op, running, T>;
  static constexpr bool uses_indices = takes_index && !is_valid<passes_indices_on, Op>;
  static constexpr bool ordered = is_valid<ordered_member, Op>;
  static constexpr bool idempotent = is_valid<idempotent_member, Op>;
  static constexpr bool merges_by_plus = is_valid<merges_by_plus_member, Op>;
  static constexpr bool needs_elements = is_valid<needs_elements_member, Op>;

  static_assert(!takes_index || is_valid<take_member, Op, running, T, index_t>,
                "this reduction's take(state, element) does not accept the elements of this input");
  static_assert(is_plain_data<state> && is_plain_data<result_type> && cuda::std::is_copy_assignable_v<state>,
                "the state and the result of a reduction must be trivially copyable and assignable");

  Op op;

  [[nodiscard]] __host__ __device__ state identity() const { return op.identity(); }
  [[nodiscard]] __device__ state merge(const state& a, const state& b) const { return op.merge(a, b); }
  [[nodiscard]] __host__ __device__ result_type result(const state& s) const { return op.result(s); }

  /// The state of an empty segment.
  [[nodiscard]] __device__ state of_nothing() const {
    if constexpr (is_valid<of_nothing_member, Op>) {
      return op.of_nothing();
    } else {
      return op.identity();
    }
  }

  [[nodiscard]] __device__ running start([[maybe_unused]] workspace words) const {
    if constexpr (is_valid<start_member, Op>) {
      return op.start(words);
    } else {
      return op.identity();
    }
  }

  [[nodiscard]] __device__ state settle(const running& r) const {
    if constexpr (is_valid<start_member, Op>) {
      return op.settle(r);
    } else {
      return r;
    }
  }

  [[nodiscard]] __device__ running take(const running& r, const T& x, [[maybe_unused]] index_t index) const {
    if constexpr (takes_index) {
      return op.take(r, x, index);
    } else {
      return op.take(r, x);
    }
  }

  template <class Vector>
  [[nodiscard]] __device__ running take_tile(running r, const Vector& vector) const {
    if constexpr (Vector::size > 1 && is_valid<take_tile_member, Op, running, Vector>) {
      return op.take_tile(r, vector);
    } else {
#pragma unroll
      for (int i = 0; i < Vector::size; ++i) r = take(r, vector[i], vector.index(i));
      return r;
    }
  }
};

template <class Op, class T>
using reduction_t = reduction<decltype(detail::bound_to<T>(cuda::std::declval<Op>())), T>;

template <class T, class Op>
reduction_t<Op, T> make_reduction(const Op& op) {
  return {detail::bound_to<T>(op)};
}

template <class Reduction>
void check_has_elements(const char* function, index_t count, const shape& s) {
  if (Reduction::needs_elements && count == 0) {
    reject(function, "an extreme of no elements is undefined, and input has shape " + to_string(s));
  }
}

template <class Reduction, class Out>
constexpr void check_result_fits() {
  static_assert(holds_without_loss<Out, typename Reduction::result_type>(),
                "the output must hold the reduction's gpukit::result_t, or a type that takes it without loss; to round "
                "a sum to a narrower T, reduce with gpukit::ops::sum_as<T>");
}

} // namespace detail

/// The type of what the reduction Op gives for elements of type T.
template <class Op, class T>
using result_t = typename detail::reduction_t<Op, cuda::std::remove_cv_t<T>>::result_type;

GPUKIT_END_NAMESPACE
