// The sources that compute their elements. source.cuh says what a source is.
#pragma once

#include <gpukit/detail/device/source.cuh>

#include <cuda/std/tuple>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Stands in a zip for an output that is not wanted.
struct discard_t {
  using element = discard_t;
  static constexpr source_traits traits{};

  template <class Visit>
  void for_each_leaf(Visit&&) {}
};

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

  /// That of the first source that has one.
  template <std::size_t First = 0>
  [[nodiscard]] detail::shape shape() const {
    if constexpr (First == sizeof...(Sources)) {
      return detail::shape();
    } else if constexpr (cuda::std::is_same_v<cuda::std::tuple_element_t<First, decltype(sources)>, discard_t>) {
      return shape<First + 1>();
    } else {
      return cuda::std::get<First>(sources).shape();
    }
  }

  template <class Visit>
  void for_each_leaf(Visit&& visit) {
    for_each_leaf(visit, every_source{});
  }

  template <int Operand, int Broadcast = Operand + traits.full_arrays(), class Cursor>
  __device__ auto fetch(const Cursor& at) const {
    static_assert(!is_one_of<discard_t, Sources...>, "gpukit::discard stands for an output, and cannot be read");
    return fetch<Operand, Broadcast>(at, every_source{});
  }

  template <class Fetched>
  __device__ auto unpack(const Fetched& fetched) const {
    return unpack(fetched, every_source{});
  }

private:
  using every_source = cuda::std::index_sequence_for<Sources...>;

  template <std::size_t Each, std::size_t... All>
  static constexpr source_traits before = (source_traits{} + ... + (All < Each ? Sources::traits : source_traits{}));

  template <class Visit, std::size_t... Each>
  void for_each_leaf(Visit& visit, cuda::std::index_sequence<Each...>) {
    (cuda::std::get<Each>(sources).for_each_leaf(visit), ...);
  }

  template <int Operand, int Broadcast, class Cursor, std::size_t... Each>
  __device__ auto fetch(const Cursor& at, cuda::std::index_sequence<Each...>) const {
    return cuda::std::make_tuple(cuda::std::get<Each>(sources)
                                     .template fetch<Operand + before<Each, Each...>.full_arrays(),
                                                     Broadcast + before<Each, Each...>.broadcasts>(at)...);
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

  template <int Operand, int Broadcast = Operand + traits.full_arrays(), class Cursor>
  __device__ auto fetch(const Cursor& at) const {
    return source.template fetch<Operand, Broadcast>(at);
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
  static_assert(is_valid<call_result, F, Arguments...>,
                "the functor of gpukit::map, ops::mapped or ops::then must take the values that it is given");
  using type = call_result<F, Arguments...>;
  static_assert(!cuda::std::is_void_v<type>,
                "the functor of gpukit::map, ops::mapped or ops::then must return a value");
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

  [[nodiscard]] detail::shape shape() const { return detail::shape(extent); }

  template <class Visit>
  void for_each_leaf(Visit&&) {}

  template <int Operand, int Broadcast = 0, class Cursor>
  __device__ vector fetch(const Cursor& at) const {
    return {at.offset(index_operand, 1), at.step(index_operand, 1)};
  }

  __device__ vector unpack(const vector& fetched) const { return fetched; }
};

/// An array with strides of 0 along the axes that repeat it. Its values come from the cache, so they count for none of
/// the bytes that a thread has in flight. Only the first value of a vector is fetched with the other loads, which
/// brings the rest into the cache and takes few registers.
template <class T, int Rank>
struct broadcast_source : array_source<T, Rank, false> {
  using array = array_source<T, Rank, false>;
  using array::array;
  using typename array::stored;
  // Half the grain lets the vectors of narrower arrays beside it be twice as long.
  static constexpr source_traits traits{Rank,  1,     0, sizeof(T), larger(access_dividing(sizeof(T)) / 2, 1),
                                        false, false, 1, alignof(T)};

  template <class Visit>
  void for_each_leaf(Visit&& visit) {
    visit(*this);
  }

  template <int N>
  struct place {
    const char* first;
    bool repeats;
    stored value;
  };

  template <int Operand, int Broadcast = Operand, class Cursor>
  __device__ auto fetch(const Cursor& at) const {
    if constexpr (Cursor::is_flat) { // as in the chunks of a streamed call
      return make_vector<stored, Cursor::size>([&](int i) { return at_index(at.position + i); });
    } else if constexpr (Cursor::alignment == aligned::lead) {
      const char* first = this->template address<Broadcast>(at);
      return place<Cursor::size>{first, at.step(Broadcast, sizeof(T)) == 0, *reinterpret_cast<const stored*>(first)};
    } else if constexpr (Cursor::alignment == aligned::held) { // the cache serves as well as a copy would
      return at.template load_broadcast<Broadcast, stored>(this->template address<Broadcast>(at));
    } else {
      return array::template fetch<Broadcast>(at);
    }
  }

  using array::unpack;

  template <int N>
  __device__ vec<T, N> unpack(const place<N>& at) const {
    if (!at.repeats) return from_stored<T>(load_vector<stored, N>(at.first));
    return from_stored<T>(make_vector<stored, N>([&](int) { return at.value; }));
  }

private:
  [[nodiscard]] __device__ __noinline__ stored at_index(index_t index) const {
    const char* address = this->data;
    for (int d = Rank - 1; d >= 0; index /= this->extent[d--]) address += index % this->extent[d] * this->stride[d];
    return *reinterpret_cast<const stored*>(address);
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
