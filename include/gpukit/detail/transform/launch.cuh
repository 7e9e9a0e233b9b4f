// Picks the kernel for a transform.
#pragma once

#include <gpukit/detail/transform/direct.cuh>
#include <gpukit/detail/transform/latest_plan.cuh>
#include <gpukit/detail/transform/tiled.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// What a policy asks of each kernel. A tile_policy asks for tiles wherever they can be had.
template <class Policy>
struct transform_policy {
  using direct = Policy;
  using tiled = policy_or<Policy, policy<tuning::tile_threads>>;
  static constexpr tile_request request{tiled::threads};
};

template <int Rows, int Cols, int Threads>
struct transform_policy<tile_policy<Rows, Cols, Threads>> {
  using direct = automatic;
  using tiled = policy<Threads>;
  static constexpr tile_request request{Threads, Cols, Rows, default_shared_bytes};
};

/// Whether to go straight from memory to memory: if vectors cover long rows in every array; or if all rows are
/// contiguous and the output has gaps between its own, so that a tile would have no longer runs to write.
template <int N, int Operands>
bool rows_agree(axis_list<Operands> axes, const array_info* arrays, int full_arrays) {
  const axis<Operands> row = axes.pop_back();
  bool are_contiguous = true;
  bool are_dense = true; // the vectors of neighbouring lanes are not, for elements of 3 bytes
  int narrowest = INT32_MAX;
  for (int a = 0; a < full_arrays; ++a) {
    are_contiguous = are_contiguous && row.stride[1 + a] == arrays[a].element_bytes;
    are_dense = are_dense && arrays[a].element_bytes == ceil_power_of_two(arrays[a].element_bytes);
    narrowest = smaller(narrowest, arrays[a].element_bytes);
  }
  const bool has_gaps =
      axes.rank > 0 && axes.axes[axes.rank - 1].stride[lead_operand] > row.extent * row.stride[lead_operand];
  if (are_contiguous && has_gaps && full_arrays == Operands - 1) return true;
  const index_t loose = cut_rows<N>(arrays, Operands - 1, row, axes).loose;
  const bool are_long =
      row.extent * narrowest >= (loose == 0 ? tuning::direct_row_bytes : tuning::direct_loose_row_bytes);
  return (axes.rank == 0 || (are_long && are_dense)) && loose * tuning::elements_per_loose <= row.extent;
}

/// Precondition: the arguments are checked, and not empty.
template <class Policy, class Target, class Source>
void launch_transform(const Target& target, const Source& source, const known_stream& stream) {
  using chosen = transform_policy<Policy>;
  with_target<Target, Source> both{target, source};
  constexpr source_traits traits = decltype(both)::traits;
  constexpr int outputs = Target::traits.arrays;
  flip_arrays(both, backward_axes(both));
  const auto arrays = arrays_of(both);

  // Contiguous arrays with one output always agree, so they compile no tiles.
  if constexpr ((!traits.contiguous || outputs > 1) && traits.concats == 0 && traits.rank > 0 &&
                traits.largest <= tuning::most_vector_bytes) {
    const auto axes = merged(sorted_by_stride(
        axes_of<1 + traits.arrays>(both.shape(), arrays.data(), traits.arrays, traits.uses_indices), lead_operand));
    const bool wants_tiles =
        chosen::request.input_run > 0 || (axes.size() >= tuning::elements_for_tiles &&
                                          !rows_agree<traits.vector_size()>(axes, arrays.data(), traits.full_arrays()));
    using latest = latest_tiled_plan<traits.arrays, traits.rank>;
    if (const auto* plan =
            wants_tiles && axes.rank > 0 ? latest::for_call(axes, arrays.data(), outputs, chosen::request) : nullptr) {
      using tiled = typename chosen::tiled;
      return launch<tiled_transform_kernel<tiled, Target, Source, tiled_plan<traits.arrays, traits.rank>>>(
          {limited_grid<tiled>(plan->grid.tiles), tiled::threads, plan->shared_bytes}, stream, *plan, target, source);
    }
  }
  using direct = direct_policy<typename chosen::direct, Source, traits.vector_size(), (traits.concats > 0)>;
  launch_direct<direct>(both.target, both.source, plan_walk(both, arrays.data(), {direct::threads, direct::unroll}),
                        stream);
  if constexpr (traits.concats > 0) keep_concat_tables(both, stream);
}

} // namespace detail
GPUKIT_END_NAMESPACE
