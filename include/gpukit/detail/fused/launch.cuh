// Picks the way to reduce and then transform.
#pragma once

#include <gpukit/detail/fused/rows.cuh>
#include <gpukit/detail/fused/tiled.cuh>
#include <gpukit/detail/fused/two_passes.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Up to this length, the manual promises that a contiguous row's bits do not depend on how many rows there are.
inline constexpr index_t longest_independent_row = 1 << 18;

/// `Source` is a with_target. Precondition: the arguments are checked, and there are results.
template <class Policy, class Reduction, class Source, class Second>
class fused_launcher {
  static constexpr source_traits traits = Source::traits;
  static constexpr int state_bytes = sizeof(typename Reduction::state);
  static constexpr int result_bytes = sizeof(typename Reduction::result_type);
  static constexpr int workspace_bytes = Reduction::workspace_bytes;
  static constexpr int input_bytes = decltype(Source::source)::traits.bytes;
  using wanted = policy_or<Policy, policy<tuning::most_held_threads>>;
  static constexpr bool is_automatic = cuda::std::is_same_v<Policy, automatic>;

public:
  fused_launcher(const Reduction& reduction, const Source& source, const Second& second, unsigned reduced,
                 const array_info& results, const known_stream& stream)
      : reduction_(reduction), second_(second), stream_(stream), job_(source, reduced, results) {}

  /// Launches, unless two passes would be faster.
  [[nodiscard]] bool try_one_pass() const {
    if (!has_contiguous_rows(p_)) return try_tiles();
    constexpr index_t most_held_bytes =
        most_cluster_blocks * tuning::held_cluster_threads * tuning::most_held_bytes_each;
    const index_t length = p_.reduced.size();
    const index_t row_bytes = length * larger(input_bytes, 1);
    if (length > longest_independent_row && row_bytes > most_held_bytes) return false;
    if (row_bytes < tuning::least_held_row_bytes && try_tiles()) return true;
    by_rows();
    return true;
  }

  /// Takes any problem.
  void by_rows() const {
    constexpr int threads = axis_threads(wanted::threads, shared_bytes_each<Reduction> + result_bytes / warp_size);
    using plan_type = fused_rows_plan<traits.vector_size(), traits.arrays, larger(traits.rank, 1)>;
    using meeting = meeting_place<threads, Reduction>;
    constexpr auto kernel =
        fused_rows_kernel<policy<threads, 1, wanted::max_blocks>, Reduction, Source, Second, plan_type>;
    constexpr int own_bytes = threads * workspace_bytes + sizeof(meeting);

    const bool has_clusters = wanted::max_blocks == 0 && inspect_kernel<kernel>(stream_, threads).is_for_sm90;
    const int bytes_each = smaller(tuning::most_held_bytes_each, (most_block_shared_bytes() - own_bytes) / threads);
    const auto usual = [](int tuned) { return is_automatic ? smaller(threads, tuned) : threads; };
    const int cluster_threads = usual(tuning::held_cluster_threads);
    const int cluster_blocks =
        has_clusters ? smaller(meeting::most_shares * warp_size / cluster_threads, most_cluster_blocks) : 1;
    const char* const too_large = "there are more results, or larger ones, than one launch can compute";
    if (p_.reduced.size() > longest_held_row) reject("reduce_then_transform", too_large);
    const plan_type plan(p_, {usual(tuning::least_held_threads), threads, cluster_threads, cluster_blocks, bytes_each});
    if (plan.blocks > max_grid_blocks) reject("reduce_then_transform", too_large);
    launch<kernel>({limited_grid<wanted>(plan.blocks), plan.threads, own_bytes + plan.held_bytes, 1 << plan.block_bits},
                   stream_, plan, reduction_, job_.source, second_,
                   static_cast<index_t>(p_.arrays[traits.arrays].address));
  }

private:
  [[nodiscard]] bool try_tiles() const {
    if constexpr (larger(state_bytes, result_bytes) <= tuning::most_shared_state_bytes && traits.rank > 0 &&
                  traits.largest <= tuning::most_vector_bytes) {
      constexpr int threads = axis_threads(policy_or<Policy, policy<tuning::most_fused_tile_threads>>::threads,
                                           workspace_bytes + state_bytes + result_bytes);
      constexpr int unroll = floor_power_of_two(tuning::fused_vector_bytes / traits.grain);
      using plan_type = tiled_fold_plan<traits.arrays, traits.rank + 1>;
      constexpr auto kernel =
          fused_tiled_kernel<policy<threads, unroll, wanted::max_blocks>, Reduction, Source, Second, plan_type>;

      constexpr int meeting_bytes = state_bytes + result_bytes;
      const int room = most_block_shared_bytes() - threads * (workspace_bytes + meeting_bytes);
      const whole_results wanted_tile(p_, room);
      const int used = is_automatic && !wanted_tile.is_large() ? smaller(threads, tuning::fused_tile_threads) : threads;
      plan_type plan;
      if (!plan_whole_results(p_, wanted_tile, {used, unroll, 1, 1, state_bytes, scratch_tickets}, room, plan))
        return false;
      const int shared_bytes =
          threads * workspace_bytes + plan.shared_bytes + (plan.members > 1 ? used * meeting_bytes : 0);
      launch<kernel>({limited_grid<wanted>(plan.grid.tiles), used, shared_bytes}, stream_, plan, reduction_,
                     job_.source, second_);
      return true;
    } else {
      return false;
    }
  }

  [[nodiscard]] int most_block_shared_bytes() const { return stream_.device.most_block_shared_bytes; }

  const Reduction& reduction_;
  const Second& second_;
  known_stream stream_;
  axis_job<Reduction, Source> job_;
  const axis_problem<traits.arrays>& p_ = job_.problem;
};

template <class Policy, class Reduction, class Source, class Second>
void launch_fused(const Reduction& reduction, const Source& source, const Second& second, unsigned reduced,
                  const array_info& results, const known_stream& stream) {
  const fused_launcher<Policy, Reduction, Source, Second> launcher(reduction, source, second, reduced, results, stream);
  if (source.shape().size() > 0 && launcher.try_one_pass()) return;
  if (two_passes<Policy, Reduction, Source, Second>{reduction, second, reduced, stream}.run(source, results)) return;
  launcher.by_rows();
}

} // namespace detail
GPUKIT_END_NAMESPACE
