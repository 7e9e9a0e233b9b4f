// Picks the kernel for a reduction along axes.
#pragma once

#include <gpukit/detail/axis/columns.cuh>
#include <gpukit/detail/axis/rows.cuh>
#include <gpukit/detail/axis/staged.cuh>
#include <gpukit/detail/core/policy.cuh>
#include <gpukit/detail/device/plan_walk.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// These kernels share threads out by powers of two.
constexpr int axis_threads(int wanted, int bytes_each) {
  return threads_that_fit(ceil_power_of_two(larger(wanted, warp_size)), bytes_each);
}

/// Precondition: the arguments are checked, and the output is not empty.
template <class Policy, class Target, class Reduction, class Source>
class axis_launcher {
  using Out = element_t<Target>;
  using element = typename Reduction::element;
  static constexpr source_traits traits = Source::traits;
  static constexpr int n = traits.vector_size();
  static constexpr int element_bytes = sizeof(element);
  static constexpr int state_bytes = sizeof(typename Reduction::state);
  static constexpr int workspace_bytes = 8 * Reduction::workspace_words;
  using wanted =
      policy_or<Policy, policy<tuning::reduce_threads, traits.unroll_for(tuning::reduce_bytes_in_flight, n)>>;
  using problem = axis_problem<traits.arrays>;

public:
  const Reduction& reduction;
  const Source& source;
  known_stream stream;

  void operator()(unsigned mask, const array_info& out) const {
    const auto arrays = arrays_of(source);
    const problem p(source.shape(), arrays.data(), mask, out,
                    {traits.uses_indices, Reduction::uses_indices, Reduction::ordered});
    char* const target = reinterpret_cast<char*>(out.address);
    if (try_staged(p, target)) return;
    constexpr int width = workspace_bytes > 0 || traits.broadcasts > 0
                              ? 1
                              : smaller(n, tuning::columns_in_registers(element_bytes, state_bytes));
    if (try_columns<width>(p, target)) return;
    if constexpr (!traits.contiguous && width > 1) {
      if (try_columns<1>(p, target)) return;
    }
    by_rows(p, target);
  }

private:
  static index_t grid(index_t blocks) {
    if (blocks > max_grid_blocks) reject("reduce_axis", "out has more elements than one launch can compute");
    return limited_grid<wanted>(blocks);
  }

  bool try_staged(const problem& p, char* out) const {
    // Finding its place costs a thread as much as copying four vectors, so there are few threads with more each.
    using staging = policy_or<Policy, policy<128, traits.unroll_for(128, n)>>;
    constexpr int unroll = smaller(staging::unroll, 128 / (n * element_bytes)); // a stage has 128 bytes for each thread
    if constexpr (traits.arrays > 0 && traits.broadcasts == 0 && unroll > 0 && state_bytes <= 512) {
      constexpr int threads = axis_threads(staging::threads, workspace_bytes + unroll * n * element_bytes * 5 / 4);
      using plan_type = staged_plan<n, traits.arrays>;
      const auto shape = choose_staged(p, threads, unroll * n, n, sizeof(Out));
      if (!shape) return false;
      const plan_type plan(p, *shape, element_bytes, fold_size<element>, threads, unroll);
      launch<reduce_staged_kernel<policy<threads, unroll, wanted::max_blocks>, Out, Reduction, Source, plan_type>>(
          {grid(plan.blocks), threads, threads * workspace_bytes + plan.shared_elements() * element_bytes}, stream,
          reduction, source, plan, reinterpret_cast<Out*>(out));
      return true;
    } else {
      return false;
    }
  }

  template <int Width>
  bool try_columns(const problem& p, char* out) const {
    if constexpr (traits.arrays > 0 && traits.rank > 1 && state_bytes <= 512) {
      constexpr int unroll = smaller(wanted::unroll * n / Width, tuning::most_rows_in_batch);
      constexpr int shared_each = workspace_bytes + (Width | 1) * state_bytes;
      constexpr int threads = axis_threads(wanted::threads, shared_each);
      using plan_type = columns_plan<Width, traits.arrays, traits.rank>;
      if (!plan_type::suits(p, Reduction::ordered, threads)) return false;
      constexpr auto kernel =
          reduce_columns_kernel<policy<threads, unroll, wanted::max_blocks>, Out, Reduction, Source, plan_type>;
      const plan_type plan(p, Reduction::ordered, budget<kernel>(threads, unroll, shared_each));
      with_scratch(stream, plan.splits.value() > 1 ? plan.blocks * plan.tile_results() * state_bytes : 0,
                   [&](scratch memory) {
                     launch<kernel>({grid(plan.blocks), plan.threads, threads * shared_each}, stream, reduction, source,
                                    plan, memory, out);
                   });
      return true;
    } else {
      return false;
    }
  }

  void by_rows(const problem& p, char* out) const {
    constexpr int threads = axis_threads(threads_for<Reduction>(wanted::threads), shared_bytes_each<Reduction>);
    // In a contiguous array, reduced axes merge unless a kept one lies between them. An output that keeps the reduced
    // axes does not tell how many they are.
    constexpr int kept_rank = Target::traits.rank;
    constexpr int merged_rank = kept_rank == traits.rank ? (traits.rank + 1) / 2 : traits.rank - kept_rank;
    using plan_type = rows_plan<n, traits.arrays, kept_rank, larger(traits.contiguous ? merged_rank : traits.rank, 1)>;
    constexpr auto kernel =
        reduce_rows_kernel<policy<threads, wanted::unroll, wanted::max_blocks>, Out, Reduction, Source, plan_type>;
    const plan_type plan(p, Reduction::ordered, budget<kernel>(threads, wanted::unroll, workspace_bytes));
    with_scratch(stream, plan.splits.value() > 1 ? plan.blocks * state_bytes : 0, [&](scratch memory) {
      launch<kernel>({grid(plan.blocks), threads, threads * workspace_bytes}, stream, reduction, source, plan, memory,
                     out);
    });
  }

  template <auto Kernel>
  static block_budget budget(int threads, int unroll, int shared_each) {
    const kernel_info info = inspect_kernel<Kernel>(threads, threads * shared_each);
    return {threads, unroll, info.sm_count, info.blocks_on_sm, state_bytes, scratch_tickets};
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
