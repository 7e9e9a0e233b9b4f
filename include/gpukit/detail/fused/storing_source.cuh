// A source that stores each element on its way to a reduction, which is all that transform_then_reduce needs.
#pragma once

#include <gpukit/detail/device/target.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// A value as a target has it. Given::type is the value's own type, which the host need only know for a discard.
template <class Target, class Given>
struct as_stored {
  using type = typename Target::element;

  template <class Value>
  __device__ static type from(const Value& value) {
    return detail::convert<type>(value);
  }
};

template <class Given>
struct as_stored<discard_t, Given> {
  using type = cuda::std::decay_t<typename Given::type>;

  __device__ static type from(const type& value) { return value; }
};

template <std::size_t Part, class Given>
struct part_of {
  using type = cuda::std::tuple_element_t<Part, typename Given::type>;
};

template <class Given, class Numbers, class... Targets>
struct as_stored_parts;

template <class Given, std::size_t... Each, class... Targets>
struct as_stored_parts<Given, cuda::std::index_sequence<Each...>, Targets...> {
  using type = cuda::std::tuple<typename as_stored<Targets, part_of<Each, Given>>::type...>;

  template <class Tuple>
  __device__ static type from(const Tuple& values) {
    check_one_for_each<Tuple, Targets...>();
    return type(as_stored<Targets, part_of<Each, Given>>::from(cuda::std::get<Each>(values))...);
  }
};

template <class... Targets, class Given>
struct as_stored<zip_source<Targets...>, Given>
    : as_stored_parts<Given, cuda::std::index_sequence_for<Targets...>, Targets...> {};

/// Precondition: a kernel unpacks each element once, and its cursors suit a store.
template <class Target, class Source>
struct storing_source : with_target<Target, Source> {
  using base = with_target<Target, Source>;
  using stored = as_stored<Target, element_of<Source>>;
  using element = typename stored::type;

  // Only loads are in flight.
  static constexpr source_traits traits = [] {
    source_traits both = base::traits;
    both.bytes = Source::traits.bytes;
    return both;
  }();

  template <class Fetched, class Cursor>
  struct placed {
    Fetched fetched;
    Cursor at;
  };

  template <int Operand, class Cursor>
  __device__ auto fetch(const Cursor& at) const {
    return placed<decltype(base::template fetch<Operand>(at)), Cursor>{base::template fetch<Operand>(at), at};
  }

  template <class Fetched, class Cursor>
  __device__ auto unpack(const placed<Fetched, Cursor>& loaded) const {
    const auto given = base::unpack(loaded.fetched);
    const auto values = evaluate<Cursor::size>([&](int i) { return stored::from(given[i]); });
    store<lead_operand>(this->target, loaded.at, [&](int i) { return values[i]; });
    return values;
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
