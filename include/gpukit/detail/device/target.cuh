// A target is what a transform writes to: an array_source, or a zip of them and of discards.
#pragma once

#include <gpukit/detail/device/lazy_sources.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// A zip or a concat whose arrays can all be written. As an input it is a source like any other.
template <class Source>
struct writable : Source {};

template <class Source>
struct source_type<writable<Source>> : cuda::std::type_identity<Source> {};

template <class Given>
constexpr bool is_writable() {
  using plain = cuda::std::remove_cvref_t<Given>;
  if constexpr (is_source<plain>) {
    return cuda::std::is_same_v<plain, writable<typename source_type<plain>::type>> ||
           cuda::std::is_same_v<plain, discard_t>;
  } else {
    return !cuda::std::is_const_v<typename decltype(as_view(cuda::std::declval<Given>()))::element_type>;
  }
}

/// An output argument that must be one array, as the source that describes it.
template <class Output>
auto as_output(Output&& out) {
  static_assert(!cuda::std::is_const_v<typename decltype(as_view(out))::element_type>,
                "gpukit cannot write to an array of const elements");
  return as_source(as_view(out));
}

/// An output argument that may also be a zip or a concat.
template <class Output>
auto as_target(Output&& out) {
  if constexpr (is_source<cuda::std::remove_cvref_t<Output>>) {
    static_assert(is_writable<Output>() && source_t<Output>::traits.arrays > 0,
                  "an output is an array or a concat that is not const, or a zip of outputs with gpukit::discard in "
                  "place of some of them");
    return as_source(out);
  } else {
    return as_output(out);
  }
}

/// A cursor that packs may be at a vector that is contiguous and aligned, but does not promise so. Even a vector of one
/// element may move by wider accesses than that element's alignment allows.
template <class Cursor>
using packs_member = cuda::std::enable_if_t<Cursor::packs && (Cursor::size > 1 || Cursor::alignment == aligned::lead)>;

/// Stores value(0), value(1), ... at a cursor, converted to the array's type.
template <int Operand, class T, int Rank, bool Contiguous, class Cursor, class Value>
__device__ void store(const array_source<T, Rank, Contiguous>& array, const Cursor& at, Value value) {
  constexpr int n = Cursor::size;
  char* address = array.template address<Operand>(at);
  const auto converted = [&](int i) { return detail::convert<T>(value(i)); };
  [[maybe_unused]] const auto store_singly = [&](auto element) {
#pragma unroll
    for (int i = 0; i < n; ++i) copy_into<T>(address + distances<Operand, T>(at)(i), element(i));
  };
  if constexpr (Cursor::alignment == aligned::lead && (Operand == lead_operand || !is_valid<packs_member, Cursor>)) {
    store_vector(address, make_vector<T, n>(converted));
  } else if constexpr (is_valid<packs_member, Cursor>) {
    auto values = make_vector<T, n>(converted);
    if constexpr (sizeof(T) < 4 && values.word_bytes == 4) { // or each is rounded alone, for the sake of the rare case
#pragma unroll
      for (auto& word : values.words) word = opaque(word);
    }
    const bool is_aligned = at.low_bits(Operand, address) % values.access_bytes == 0;
    if (is_aligned && at.step(Operand, sizeof(T)) == sizeof(T)) return store_vector(address, values);
    store_singly([&](int i) { return values[i]; });
  } else {
    store_singly(converted);
  }
}

template <int Operand, class Cursor, class Value>
__device__ void store(discard_t, const Cursor&, Value) {}

template <class T>
using tuple_size_member = decltype(cuda::std::tuple_size<T>::value);

template <class Tuple, class... Targets>
__device__ constexpr void check_one_for_each() {
  static_assert(is_valid<tuple_size_member, Tuple>, "for a zip of outputs, the functor must return a cuda::std::tuple");
  static_assert(cuda::std::tuple_size<Tuple>::value == sizeof...(Targets),
                "the functor must return one value for each output in the zip, discarded ones too");
}

template <int Operand, class... Targets, class Cursor, class Value>
__device__ void store(const zip_source<Targets...>& all, const Cursor& at, Value value);

template <int Operand, std::size_t Part, class Parts, class Cursor, class Tuples>
__device__ void store_parts(const Parts& parts, const Cursor& at, const Tuples& values) {
  if constexpr (Part < cuda::std::tuple_size_v<Parts>) {
    store<Operand>(cuda::std::get<Part>(parts), at, [&](int i) { return cuda::std::get<Part>(values[i]); });
    store_parts<Operand + cuda::std::tuple_element_t<Part, Parts>::traits.arrays, Part + 1>(parts, at, values);
  }
}

/// Each value is a tuple, which is computed once for all the outputs.
template <int Operand, class... Targets, class Cursor, class Value>
__device__ void store(const zip_source<Targets...>& all, const Cursor& at, Value value) {
  check_one_for_each<cuda::std::remove_cvref_t<decltype(value(0))>, Targets...>();
  store_parts<Operand, 0>(all.sources, at, evaluate<Cursor::size>(value));
}

/// A source whose walk also moves through a target. The first output leads, so that stores are aligned.
template <class Target, class Source>
struct with_target {
  static constexpr source_traits traits = [] {
    source_traits both = Target::traits + Source::traits;
    both.outputs = Target::traits.arrays;
    return both;
  }();

  Target target;
  Source source;

  [[nodiscard]] detail::shape shape() const { return target.shape(); }

  template <class Visit>
  void for_each_leaf(Visit&& visit) {
    target.for_each_leaf(visit);
    source.for_each_leaf(visit);
  }

  template <int Operand, class Cursor>
  __device__ auto fetch(const Cursor& at) const {
    return source.template fetch<Operand + traits.outputs>(at);
  }

  template <class Fetched>
  __device__ auto unpack(const Fetched& fetched) const {
    return source.unpack(fetched);
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
