// Plans and launches a reduction of unequal segments.
#pragma once

#include <gpukit/detail/core/policy.cuh>
#include <gpukit/detail/device/plan_walk.cuh>
#include <gpukit/detail/segments/kernel.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <class Policy, class Out, class Offset, bool Wide, class Reduction, class Source>
void launch_segments_as(const Reduction& reduction, const Source& source, const array_info& offsets,
                        const array_info& out, const known_stream& stream) {
  constexpr source_traits traits = Source::traits;
  constexpr int n = Wide ? traits.vector_size() : smaller(traits.strip_unroll(), tuning::gathered_rows);
  constexpr int unroll = Wide ? traits.unroll_for(tuning::segment_bytes_in_flight, n) : tuning::gathered_vectors;
  using wanted = policy_or<Policy, policy<warp_size, unroll>>;
  constexpr int shared_bytes = warp_size * Reduction::workspace_bytes;
  using plan_type = segments_plan<Offset, segment_panels<Source, n, Wide>>;
  using chosen = policy<threads_for<Reduction>(warp_size), wanted::unroll, wanted::max_blocks>;
  constexpr auto kernel = reduce_segments_kernel<chosen, Out, Reduction, Source, plan_type>;

  const shape s = source.shape();
  const segment_panels<Source, n, Wide> panels(s, arrays_of(source).data());
  const int columns = panels.columns();
  const index_t segments = out.shape.extent[0];
  const int end_weight = ceil_div(sizeof(Offset) + columns * sizeof(Out), columns * larger(traits.bytes, 1));
  const int rows_across_warp = panels.groups() * n;

  const index_t scratch_each = stretch_scratch_bytes(columns, sizeof(typename Reduction::state));
  const index_t path_length = s.extent[0] + segments * end_weight;
  const int wave = limited_grid<wanted>(inspect_kernel<kernel>(stream, warp_size, shared_bytes).wave());
  const int most = larger(most_stretches(scratch_each) / panels.count.value(), 1);
  const index_t least = ceil_div(path_length, longest_stretch);
  if (least > most) reject("reduce_segments", "input has shape " + to_string(s) + ", which is too large");
  const index_t worth = path_length / (tuning::least_stretch_vectors * rows_across_warp);
  const int stretches = larger(smaller<index_t>(worth, smaller(wave / panels.count.value(), most)), least);
  const auto most_offset = smaller<std::uint64_t>(s.extent[0], cuda::std::numeric_limits<Offset>::max());
  const plan_type plan{panels,
                       {reinterpret_cast<const Offset*>(offsets.address), offsets.stride[0], segments,
                        static_cast<cuda::std::make_unsigned_t<Offset>>(most_offset), end_weight,
                        tuning::whole_segment_waits * wanted::unroll * rows_across_warp, stretches},
                       stretches * panels.count.value(),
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

/// Vectors are wide where a column's elements are neighbours. Precondition: the arguments are checked, and the output
/// is not empty.
template <class Policy, class Out, class Offset, class Reduction, class Source>
void launch_segments(const Reduction& reduction, const Source& source, const array_info& offsets, const array_info& out,
                     const known_stream& stream) {
  constexpr source_traits traits = Source::traits;
  const shape s = source.shape();
  if (traits.rank == 2 && s.extent[1] > max_grid_blocks)
    reject("reduce_segments", "input has shape " + to_string(s) + ", but at most 2^31 - 1 columns are allowed");
  if constexpr (traits.rank == 2 && !traits.contiguous) {
    if (const array_info lead = arrays_of(source)[0]; lead.stride[0] == lead.element_bytes)
      return launch_segments_as<Policy, Out, Offset, true>(reduction, source, offsets, out, stream);
  }
  launch_segments_as<Policy, Out, Offset, traits.rank == 1>(reduction, source, offsets, out, stream);
}

} // namespace detail
GPUKIT_END_NAMESPACE
