// Picks the way to reduce a whole source: its walk, unless that would read memory against the grain.
#pragma once

#include <gpukit/detail/axis/launch.cuh>
#include <gpukit/detail/reduce/parts.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Folds states, as if they were elements.
template <class Reduction>
struct folding_states {
  using state = typename Reduction::state;
  static constexpr bool ordered = true;

  Reduction reduction;

  [[nodiscard]] __host__ __device__ state identity() const { return reduction.identity(); }
  [[nodiscard]] __device__ state take(const state& a, const state& b) const { return reduction.merge(a, b); }
  [[nodiscard]] __device__ state merge(const state& a, const state& b) const { return reduction.merge(a, b); }
  [[nodiscard]] __host__ __device__ auto result(const state& s) const { return reduction.result(s); }
};

/// For elements in order whose neighbours in memory are far apart in that order, as in a transposed matrix. The axes
/// after the one that is innermost in memory are reduced first, to states. False if those would be too many or too few.
template <class Policy, class Reduction, class Source, class Out>
bool try_through_states(const Reduction& reduction, const Source& source, Out* out, const known_stream& stream) {
  using state = typename Reduction::state;
  const array_info lead = arrays_of(source)[0];
  int innermost = lead.shape.rank - 1;
  for (int d = 0; d < lead.shape.rank; ++d) {
    if (lead.shape.extent[d] > 1 && magnitude(lead.stride[d]) == lead.element_bytes) innermost = d;
  }
  const unsigned later = ~0U << (innermost + 1);
  const shape kept = selected(lead.shape, ~later);
  const index_t each = selected(lead.shape, later).size();
  if (each < tuning::elements_for_own_state || kept.size() > most_scratch_bytes / index_t{sizeof(state)}) return false;

  with_unshared_scratch(stream, kept.size() * sizeof(state), [&](scratch memory) {
    const array_info states = contiguous_array(memory.data<state>(), kept);
    const state_of_part<Reduction> part{reduction, 0};
    axis_launcher<Policy, state, Source::traits.rank, decltype(part), Source>(part, source, later, states, stream)
        .run();
    const auto all = as_source(gpukit::view(memory.data<state>(), kept.size()));
    launch_whole<Policy>(make_reduction<state>(folding_states<Reduction>{reduction}), all,
                         plan_walk(all, arrays_of(all).data(), {}), out, stream);
  });
  return true;
}

template <class Policy, class Reduction, class Source, class Out>
void launch_reduce(const Reduction& reduction, const Source& given, Out* out, const known_stream& stream) {
  Source source = given; // NOLINT(performance-unnecessary-copy-initialization): most reductions flip it
  constexpr source_traits traits = Source::traits;
  if constexpr (!Reduction::ordered && !Reduction::uses_indices) flip_arrays(source, backward_axes(source));
  using wanted = policy_or<Policy, default_reduce_policy<Reduction, Source>>;
  const team_size team{threads_for<Reduction>(wanted::threads), wanted::unroll};
  const auto walk = plan_walk<Reduction::ordered>(source, arrays_of(source).data(), team, Reduction::uses_indices);

  // One array in any order is read as it lies, so those calls compile no tiles.
  if constexpr (!traits.contiguous && traits.concats == 0 &&
                (traits.arrays > 1 || Reduction::ordered || Reduction::uses_indices)) {
    if (!walk.has_vectors() && source.shape().size() >= tuning::elements_for_whole_tiles) {
      if constexpr (Reduction::ordered && !Reduction::uses_indices && traits.rank > 1 && traits.outputs == 0 &&
                    sizeof(typename Reduction::state) <= tuning::unrolled_state_bytes) {
        if (try_through_states<Policy>(reduction, source, out, stream)) return;
      }
      const array_info result = contiguous_array(out, {});
      const axis_launcher<Policy, Out, 0, Reduction, Source> tiles(reduction, source, ~0U, result, stream);
      if (tiles.is_against_the_grain() && tiles.try_tiles()) return;
    }
  }
  launch_whole<Policy>(reduction, source, walk, out, stream);
  if constexpr (traits.concats > 0) keep_concat_tables(source, stream);
}

} // namespace detail
GPUKIT_END_NAMESPACE
