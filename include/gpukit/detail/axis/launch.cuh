// Picks the kernel for a reduction along axes.
#pragma once

#include <gpukit/detail/axis/columns.cuh>
#include <gpukit/detail/axis/job.cuh>
#include <gpukit/detail/axis/route.cuh>
#include <gpukit/detail/axis/rows.cuh>
#include <gpukit/detail/axis/tiled.cuh>
#include <gpukit/detail/core/policy.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// These kernels share threads out by powers of two.
constexpr int axis_threads(int wanted, int bytes_each) {
  return threads_that_fit(ceil_power_of_two(larger(wanted, warp_size)), bytes_each);
}

/// Precondition: the arguments are checked, and the output, of at most KeptRank axes, is not empty.
template <class Policy, class Out, int KeptRank, class Reduction, class Source>
class axis_launcher {
  static constexpr source_traits traits = Source::traits;
  static constexpr int n = traits.vector_size();
  static constexpr int element_bytes = sizeof(typename Reduction::element);
  static constexpr int state_bytes = sizeof(typename Reduction::state);
  static constexpr int workspace_bytes = Reduction::workspace_bytes;
  static constexpr bool states_fit_shared = traits.arrays > 0 && state_bytes <= tuning::most_shared_state_bytes;
  using wanted =
      policy_or<Policy, policy<tuning::reduce_threads, traits.unroll_for(tuning::reduce_bytes_in_flight, n)>>;
  using problem = axis_problem<traits.arrays>;

public:
  axis_launcher(const Reduction& reduction, const Source& source, unsigned reduced, const array_info& out,
                const known_stream& stream)
      : reduction_(reduction), stream_(stream), job_(source, reduced, out) {}

  /// Takes the cheapest kernel that can do the work. Rows always can.
  void run() const {
    const route_costs costs = estimate_routes<n>(p_, traits.bytes, state_bytes);
    if (costs.prefers_columns() && try_columns()) return;
    if (costs.prefers_tiles_to_rows() && try_tiles()) return;
    by_rows();
  }

  /// Whether the arrays lie in different orders, or in another than the one that the elements must be taken in.
  [[nodiscard]] bool is_against_the_grain() const { return !p_.one_layout || !p_.reduces_in_memory_order(); }

  /// False if the elements or the states are too large.
  [[nodiscard]] bool try_tiles() const {
    if constexpr (states_fit_shared && traits.rank > 0 && traits.largest <= tuning::most_vector_bytes) {
      if (p_.reduced.size() == 0) return false;
      constexpr int own_bytes = workspace_bytes + state_bytes;
      constexpr int threads = axis_threads(policy_or<Policy, policy<tuning::fold_threads>>::threads, own_bytes);
      constexpr int unroll = smaller<int>(floor_power_of_two(tuning::fold_vector_bytes / larger(traits.bytes, 1)),
                                          tuning::most_fold_vector);
      using plan_type = tiled_fold_plan<traits.arrays, traits.rank + 1>;
      constexpr auto kernel =
          reduce_tiled_kernel<policy<threads, unroll, wanted::max_blocks>, Out, Reduction, Source, plan_type>;
      const int room = smaller(tuning::fold_room_bytes, most_shared_bytes - threads * own_bytes);
      const block_budget block = budget<kernel>(
          threads, unroll, smaller(tuning::fold_tile_bytes(room) + threads * own_bytes, default_shared_bytes));
      plan_type plan;
      if (!tiled_fold_planner<traits.arrays, traits.rank + 1>(p_, block).plan(plan, room)) return false;
      const int shared_bytes = plan.shared_bytes + threads * (plan.is_solo() ? workspace_bytes : own_bytes);
      with_scratch(stream_, plan.splits > 1 ? plan.blocks() * plan.loops.value() * state_bytes : 0,
                   [&](scratch memory) {
                     launch<kernel>({grid(plan.blocks()), threads, shared_bytes}, stream_, plan, reduction_,
                                    job_.source, memory);
                   });
      return true;
    } else {
      return false;
    }
  }

private:
  [[nodiscard]] char* out() const { return reinterpret_cast<char*>(p_.arrays[traits.arrays].address); }

  static index_t grid(index_t blocks) {
    if (blocks > max_grid_blocks) reject("reduce_axis", "out has more elements than one launch can compute");
    return limited_grid<wanted>(blocks);
  }

  [[nodiscard]] bool try_columns() const {
    constexpr int width = workspace_bytes > 0 || traits.broadcasts > 0
                              ? 1
                              : smaller(n, tuning::columns_in_registers(element_bytes, state_bytes));
    if (try_columns<width>()) return true;
    if constexpr (!traits.contiguous && width > 1) return try_columns<1>();
    return false;
  }

  template <int Width>
  [[nodiscard]] bool try_columns() const {
    if constexpr (states_fit_shared && traits.rank > 1) {
      constexpr int unroll = smaller(wanted::unroll * n / Width, tuning::most_rows_in_batch);
      constexpr int shared_each = workspace_bytes + (Width | 1) * state_bytes;
      constexpr int threads = axis_threads(wanted::threads, shared_each);
      using plan_type = columns_plan<Width, traits.arrays, traits.rank>;
      if (!plan_type::suits(p_, threads)) return false;
      constexpr auto kernel =
          reduce_columns_kernel<policy<threads, unroll, wanted::max_blocks>, Out, Reduction, Source, plan_type>;
      const plan_type plan(p_, budget<kernel>(threads, unroll, threads * shared_each));
      with_scratch(stream_, plan.splits.value() > 1 ? plan.blocks * plan.panel_results() * state_bytes : 0,
                   [&](scratch memory) {
                     launch<kernel>({grid(plan.blocks), plan.threads, threads * shared_each}, stream_, reduction_,
                                    job_.source, plan, memory, out());
                   });
      return true;
    } else {
      return false;
    }
  }

  void by_rows() const {
    constexpr int threads = axis_threads(threads_for<Reduction>(wanted::threads), shared_bytes_each<Reduction>);
    // In a contiguous array, reduced axes merge unless a kept one lies between them. An output that keeps the reduced
    // axes does not tell how many they are.
    constexpr int merged_rank = KeptRank == traits.rank ? (traits.rank + 1) / 2 : traits.rank - KeptRank;
    using plan_type = rows_plan<n, traits.arrays, KeptRank, larger(traits.contiguous ? merged_rank : traits.rank, 1)>;
    constexpr auto kernel =
        reduce_rows_kernel<policy<threads, wanted::unroll, wanted::max_blocks>, Out, Reduction, Source, plan_type>;
    const plan_type plan(p_, budget<kernel>(threads, wanted::unroll, threads * workspace_bytes));
    with_scratch(stream_, plan.splits.value() > 1 ? plan.blocks * state_bytes : 0, [&](scratch memory) {
      launch<kernel>({grid(plan.blocks), threads, threads * workspace_bytes}, stream_, reduction_, job_.source, plan,
                     memory, out());
    });
  }

  template <auto Kernel>
  [[nodiscard]] block_budget budget(int threads, int unroll, int shared_bytes) const {
    const kernel_info info = inspect_kernel<Kernel>(stream_, threads, shared_bytes);
    return {threads, unroll, info.sm_count, info.blocks_on_sm, state_bytes, scratch_tickets};
  }

  const Reduction& reduction_;
  known_stream stream_;
  axis_job<Reduction, Source> job_;
  const problem& p_ = job_.problem;
};

} // namespace detail
GPUKIT_END_NAMESPACE
