// What reduce_then_transform does with a result once it is known.
#pragma once

#include <gpukit/detail/device/finish.cuh>
#include <gpukit/detail/device/target.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <class Source>
inline constexpr bool is_zip = false;
template <class... Sources>
inline constexpr bool is_zip<zip_source<Sources...>> = true;

/// `Out` is the type that results are stored as, or discard_t.
template <class Out, class F, bool TakesZip>
struct second_step {
  using out_type = Out;

  F f;

  template <class Element, class Result>
  __device__ auto operator()(const Element& x, const Result& result) const {
    if constexpr (TakesZip) {
      return cuda::std::apply([&](const auto&... parts) { return f(parts..., result); }, x);
    } else {
      return f(x, result);
    }
  }

  template <class Result>
  __device__ static void write([[maybe_unused]] index_t address, [[maybe_unused]] const Result& result) {
    if constexpr (!cuda::std::is_same_v<Out, discard_t>) store_result<Out>(global_pointer<Out>(address), result);
  }

  /// Stores the outputs of the elements at a cursor.
  template <class Target, class Elements, class Cursor, class Result>
  __device__ void transform(const Target& target, const Elements& elements, const Cursor& at,
                            const Result& result) const {
    store<lead_operand>(target, at, [&](int i) { return (*this)(elements[i], result); });
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
