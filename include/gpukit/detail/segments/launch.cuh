// Plans and launches a reduction of unequal segments.
#pragma once

#include <gpukit/detail/core/policy.cuh>
#include <gpukit/detail/device/plan_walk.cuh>
#include <gpukit/detail/segments/kernel.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Fewer vectors for each lane, if that many would not fit.
template <class Tile>
constexpr int vectors_that_fit(int wanted, int room) {
  while (wanted > 1 && Tile::bytes(wanted) > room) wanted /= 2;
  return wanted;
}

/// Precondition: the arguments are checked, and the output is not empty.
template <class Policy, class Out, class Offset, class Reduction, class Source>
void launch_segments(const Reduction& reduction, const Source& source, const array_info& offsets, const array_info& out,
                     const known_stream& stream) {
  constexpr source_traits traits = Source::traits;
  constexpr int element_bytes = sizeof(element_t<Source>);
  constexpr int n = smaller<int>(traits.vector_size(), floor_power_of_two(widest_access / element_bytes));
  using tiling_type = segment_tiling<n, traits.arrays, traits.rank>;
  using tile_type = segment_tile<Source, tiling_type>;
  using wanted = policy_or<Policy, policy<warp_size, tuning::segment_tile_vectors>>;
  constexpr int workspace_bytes = 8 * warp_size * Reduction::workspace_words;
  constexpr int vectors_each = vectors_that_fit<tile_type>(
      wanted::unroll, smaller(block_shared_room - workspace_bytes, 2 * wanted::unroll * warp_size * widest_access));
  constexpr int shared_bytes = workspace_bytes + tile_type::bytes(vectors_each);
  static_assert(shared_bytes <= block_shared_room,
                "gpukit::reduce_segments needs room in shared memory for 36 elements and the workspace of a warp");
  using plan_type = segments_plan<Offset, tiling_type>;
  constexpr auto kernel =
      reduce_segments_kernel<policy<warp_size, 1, wanted::max_blocks>, Out, Reduction, Source, plan_type>;

  const shape s = source.shape();
  if (traits.rank == 2 && s.extent[1] > max_grid_blocks)
    reject("reduce_segments", "input has shape " + to_string(s) + ", but at most 2^31 - 1 columns are allowed");
  const tiling_type tiling(s, arrays_of(source).data(), vectors_each);
  const int columns = tiling.columns();
  const int panels = tiling.panels.value();
  const index_t segments = out.shape.extent[0];
  const int end_weight = ceil_div(sizeof(Offset) + columns * sizeof(Out), columns * larger(traits.bytes, 1));

  const index_t scratch_each = stretch_scratch_bytes(columns, sizeof(typename Reduction::state));
  const index_t path_length = s.extent[0] + segments * end_weight;
  const int wave = limited_grid<wanted>(inspect_kernel<kernel>(stream, warp_size, shared_bytes).wave());
  const int most = larger(most_stretches(scratch_each) / panels, 1);
  const index_t least = ceil_div(path_length, longest_stretch);
  if (least > most) reject("reduce_segments", "input has shape " + to_string(s) + ", which is too large");
  const index_t worth = path_length * tuning::stretches_in_tile / tiling.tile_rows;
  const int stretches = larger(smaller<index_t>(worth, smaller(wave / panels, most)), least);
  const auto most_offset = smaller<std::uint64_t>(s.extent[0], cuda::std::numeric_limits<Offset>::max());
  const plan_type plan{tiling,
                       {reinterpret_cast<const Offset*>(offsets.address), offsets.stride[0], segments,
                        static_cast<cuda::std::make_unsigned_t<Offset>>(most_offset), end_weight, tiling.tile_rows,
                        stretches},
                       stretches * panels,
                       reinterpret_cast<char*>(out.address),
                       {out.stride[0], traits.rank == 2 ? out.stride[1] : 0},
                       bad_offset_mail::for_call_on(stream)};
  with_scratch(stream, stretches > 1 ? plan.blocks * scratch_each : 1, [&](scratch memory) {
    launch<kernel>({limited_grid<wanted>(plan.blocks), warp_size, shared_bytes}, stream, reduction, source, plan,
                   memory);
  });
#ifdef GPUKIT_DEBUG_SYNC
  if (!stream.capturing) plan.mail.throw_if_sent();
#endif
}

} // namespace detail
GPUKIT_END_NAMESPACE
