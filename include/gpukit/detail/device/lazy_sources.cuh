// The sources that compute their elements. source.cuh says what a source is.
#pragma once

#include <gpukit/detail/device/source.cuh>
#include <gpukit/detail/shapes/divisor.cuh>

#include <cuda/std/tuple>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <class... Vectors>
struct zipped_vector {
  cuda::std::tuple<Vectors...> vectors;

  __device__ auto operator[](int i) const {
    return cuda::std::apply([=](const auto&... vector) { return cuda::std::make_tuple(vector[i]...); }, vectors);
  }
};

template <class... Sources>
struct zip_source {
  static constexpr source_traits traits = (source_traits{} + ... + Sources::traits);

  cuda::std::tuple<Sources...> sources;

  [[nodiscard]] detail::shape shape() const {
    if constexpr (sizeof...(Sources) == 0) {
      return detail::shape();
    } else {
      return cuda::std::get<0>(sources).shape();
    }
  }

  template <class Visit>
  void for_each_leaf(Visit&& visit) {
    for_each_leaf(visit, every_source{});
  }

  template <int Operand, class Cursor>
  __device__ auto fetch(const Cursor& at) const {
    return fetch<Operand>(at, every_source{});
  }

  template <class Fetched>
  __device__ auto unpack(const Fetched& fetched) const {
    return unpack(fetched, every_source{});
  }

private:
  using every_source = cuda::std::index_sequence_for<Sources...>;

  template <std::size_t Each, std::size_t... All>
  static constexpr int arrays_before = (0 + ... + (All < Each ? Sources::traits.arrays : 0));

  template <class Visit, std::size_t... Each>
  void for_each_leaf(Visit& visit, cuda::std::index_sequence<Each...>) {
    (cuda::std::get<Each>(sources).for_each_leaf(visit), ...);
  }

  template <int Operand, class Cursor, std::size_t... Each>
  __device__ auto fetch(const Cursor& at, cuda::std::index_sequence<Each...>) const {
    return cuda::std::make_tuple(
        cuda::std::get<Each>(sources).template fetch<Operand + arrays_before<Each, Each...>>(at)...);
  }

  template <class Fetched, std::size_t... Each>
  __device__ auto unpack(const Fetched& fetched, cuda::std::index_sequence<Each...>) const {
    return zipped_vector<decltype(cuda::std::get<Each>(sources).unpack(cuda::std::get<Each>(fetched)))...>{
        {cuda::std::get<Each>(sources).unpack(cuda::std::get<Each>(fetched))...}};
  }
};

template <class... Sources>
struct element_of<zip_source<Sources...>> {
  using type = cuda::std::tuple<element_t<Sources>...>;
};

template <class Vector, class F>
struct mapped_vector {
  Vector vector;
  const F& f;

  __device__ auto operator[](int i) const { return f(vector[i]); }
};

template <class... Vectors, class F>
struct mapped_vector<zipped_vector<Vectors...>, F> {
  zipped_vector<Vectors...> vector;
  const F& f;

  __device__ auto operator[](int i) const {
    return cuda::std::apply([&](const auto&... each) { return f(each[i]...); }, vector.vectors);
  }
};

template <class Source, class F>
struct map_source {
  static constexpr source_traits traits = Source::traits;

  Source source;
  F f;

  [[nodiscard]] detail::shape shape() const { return source.shape(); }

  template <class Visit>
  void for_each_leaf(Visit&& visit) {
    source.for_each_leaf(visit);
  }

  template <int Operand, class Cursor>
  __device__ auto fetch(const Cursor& at) const {
    return source.template fetch<Operand>(at);
  }

  template <class Fetched>
  __device__ auto unpack(const Fetched& fetched) const {
    return mapped_vector<decltype(source.unpack(fetched)), F>{source.unpack(fetched), f};
  }
};

template <class F, class... Arguments>
using call_result = cuda::std::decay_t<cuda::std::invoke_result_t<const F&, Arguments...>>;

/// nvcc hides from the host what a __device__ lambda returns, unless the lambda says.
#ifdef __CUDACC_EXTENDED_LAMBDA__
template <class F>
inline constexpr bool hides_result =
    __nv_is_extended_device_lambda_closure_type(F) && !__nv_is_extended_device_lambda_with_preserved_return_type(F);
#else
template <class F>
inline constexpr bool hides_result = false;
#endif

template <class F, class... Arguments>
struct mapped_element {
  static_assert(!hides_result<F>, "the host must know what this __device__ lambda returns: make it "
                                  "__host__ __device__, or wrap it in cuda::proclaim_return_type<T>");
  static_assert(is_valid<call_result, F, Arguments...>, "the functor of gpukit::map must take the source's elements");
  using type = call_result<F, Arguments...>;
  static_assert(!cuda::std::is_void_v<type>, "the functor of gpukit::map must return a value");
};

template <class Source, class F>
struct element_of<map_source<Source, F>> : mapped_element<F, element_t<Source>> {};
template <class... Sources, class F>
struct element_of<map_source<zip_source<Sources...>, F>> : mapped_element<F, element_t<Sources>...> {};

/// Each element's row-major index.
template <int Rank>
struct index_source {
  using element = index_t;
  // A grain of 1 would give vectors of 16 indices, which only crowd the registers.
  static constexpr source_traits traits{Rank, 0, 0, 1, 4, true, true};

  cuda::std::array<index_t, Rank> extent;

  struct vector {
    index_t first;
    index_t step;
    __device__ index_t operator[](int i) const { return first + i * step; }
  };

  [[nodiscard]] detail::shape shape() const {
    detail::shape s(Rank);
    for (int d = 0; d < Rank; ++d) s.extent[d] = extent[d];
    return s;
  }

  template <class Visit>
  void for_each_leaf(Visit&&) {}

  template <int Operand, class Cursor>
  __device__ vector fetch(const Cursor& at) const {
    return {at.offset(index_operand, 1), at.step(index_operand, 1)};
  }

  __device__ vector unpack(const vector& fetched) const { return fetched; }
};

/// A vector repeated along every axis but one. It works from the element's index and is no operand of the walk, so
/// that vectors can run across rows as short as a pixel's three channels.
template <class T, int Rank>
struct broadcast_source : index_source<Rank> {
  using element = T;
  static constexpr source_traits traits{Rank, 0, 0, sizeof(T), access_dividing(sizeof(T)), true, true, 1};

  array_source<T, 1, false> values;
  divisor<index_t> run;   ///< how many neighbouring elements share a value
  divisor<index_t> count; ///< of values

  [[nodiscard]] array_info describe() const { return values.describe(); }

  template <class Visit>
  void for_each_leaf(Visit&& visit) {
    visit(*this);
  }

  template <int N>
  struct fetched {
    index_t first;
    index_t step;
  };

  /// The values come from the cache, so they are not worth registers while other loads are on their way.
  template <int Operand, class Cursor>
  __device__ fetched<Cursor::size> fetch(const Cursor& at) const {
    return {at.offset(index_operand, 1), at.step(index_operand, 1)};
  }

  template <int N>
  __device__ vec<T, N> unpack(const fetched<N>& at) const {
    if (N > 1 && at.step == 1 && count.value() * values.stride[0] <= INT32_MAX) {
      return from_stored<T>(neighbours<N>(at.first));
    }
    vec<stored, N> result{};
#pragma unroll 1
    for (int i = 0; i < N; ++i) {
      const stored value =
          *at_offset(count.divide(run.divide(at.first + i * at.step).quotient).remainder * values.stride[0]);
      result = shifted_in(result, value);
    }
    return from_stored<T>(result);
  }

private:
  using stored = stored_as<T>;

  template <int N>
  [[nodiscard]] __device__ vec<stored, N> neighbours(index_t first) const {
    const int stride = static_cast<int>(values.stride[0]);
    const int end = static_cast<int>(count.value()) * stride;
    const auto place = run.value() == 1 ? divisor<index_t>::division{first, 0} : run.divide(first);
    int offset = static_cast<int>(count.divide(place.quotient).remainder) * stride;
    const auto next = [&] {
      const stored value = *at_offset(offset);
      offset = offset + stride == end ? 0 : offset + stride;
      return value;
    };
    int left_in_run = static_cast<int>(smaller<index_t>(run.value() - place.remainder, N));
    if (run.value() == 1) {
      const bool is_wide = stride == sizeof(T) && end - offset >= N * stride &&
                           reinterpret_cast<std::uintptr_t>(at_offset(offset)) % vec<stored, N>::access_bytes == 0;
      return is_wide ? load_vector<stored, N>(at_offset(offset)) : make_vector<stored, N>([&](int) { return next(); });
    }
    stored value = next();
    if (left_in_run == N) return make_vector<stored, N>([&](int) { return value; });
    if (run.value() >= N) {
      const stored second = next();
      return make_vector<stored, N>([&](int i) { return i < left_in_run ? value : second; });
    }
    return make_vector<stored, N>([&](int) {
      if (left_in_run-- == 0) {
        left_in_run = static_cast<int>(run.value()) - 1;
        value = next();
      }
      return value;
    });
  }

  [[nodiscard]] __device__ const stored* at_offset(index_t bytes) const {
    return reinterpret_cast<const stored*>(values.data + bytes);
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
