// Reduces rows and transforms them, while threads hold them. rows_plan.cuh shows how they are shared out.
#pragma once

#include <gpukit/detail/device/cluster.cuh>
#include <gpukit/detail/device/finish.cuh>
#include <gpukit/detail/fused/held_walk.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Where the warps of a team meet, in shared memory after the workspace. The held vectors follow.
template <int Threads, class Reduction>
struct meeting_place {
  using state = typename Reduction::state;
  using result = typename Reduction::result_type;
  static constexpr int warps = Threads / warp_size;
  static constexpr int most_shares =
      larger(warps, sizeof(state) <= tuning::most_cluster_state_bytes ? tuning::most_row_shares : 0);

  alignas(widest_access) bytes_of<state> states[most_shares];
  bytes_of<result> results[warps];

  /// From the state in the first lane of each warp to the result, which the team's first thread computes, in all.
  template <class Plan>
  __device__ result meet(const Reduction& reduction, const Plan& plan, state mine, bool exists) {
    const int warp = threadIdx.x / warp_size;
    const int lane = threadIdx.x % warp_size;
    const int first_warp = warp & -(1 << plan.warp_bits);
    const int shares = 1 << (plan.warp_bits + plan.block_bits);
    const cluster team{1 << plan.block_bits};
    const int block = blockIdx.x & (team.blocks - 1);
    if (shares > 1) {
      team.await_start();
      if (lane == 0) copy_into<state>(team.in_block(states + (block << plan.warp_bits) + warp, 0), mine);
      team.synchronize();
    }

    uninitialized<result> found;
    const bool is_first_warp = warp == first_warp && block == 0;
    if (shares > 1 && is_first_warp) {
      const int lanes = smaller(shares, warp_size);
      const int each = larger(shares / warp_size, 1);
      const int first = (lane & (lanes - 1)) * each;
      mine = fold_lanes(collect(reduction, &states[warp].value(), 1, first, first + each), merging(reduction), lanes);
    }
    const int first_lane = lane & -plan.lanes;
    if (exists && is_first_warp && lane == first_lane) ::new (&found.value) result(reduction.result(mine));
    if (shares == 1)
      return shuffle(found.value, [=](unsigned word) { return __shfl_sync(all_lanes, word, first_lane); });

#pragma unroll 1
    for (int b = 0; b < team.blocks && is_first_warp && lane == 0; ++b)
      copy_into<result>(team.in_block(results + warp, b), found.value);
    team.synchronize();
    return results[first_warp].value();
  }
};

template <class Policy, class Reduction, class Source, class Second, class Plan>
GPUKIT_HIDDEN __global__ void __launch_bounds__(
    Policy::threads,
    blocks_making(sizeof(typename Reduction::state) <= tuning::unrolled_state_bytes ? tuning::held_threads_on_sm : 0,
                  Policy::threads))
    fused_rows_kernel(const __grid_constant__ Plan plan, const __grid_constant__ Reduction reduction,
                      const __grid_constant__ Source source, const __grid_constant__ Second second, index_t results) {
  wait_for_previous_kernel();
  cluster{1 << plan.block_bits}.announce_start();
  constexpr int threads = Policy::threads;
  using meeting = meeting_place<threads, Reduction>;
  const int shared = shared_start() + threads * Reduction::workspace_bytes + sizeof(meeting);
  const team_place me{static_cast<int>(threadIdx.x) & (plan.lanes - 1), plan.lanes, 0, 1};

  for_each_block<Policy>(plan.blocks, [&](int block) {
    // A thread finds its share anew each time, which is cheaper than keeping registers for it. Threads past the last
    // row get empty pieces, and still take part in shuffles and barriers.
    const auto my_share = [&] {
      return plan.share((index_t{opaque(block)} * plan.threads + threadIdx.x) >> plan.lane_bits);
    };
    const auto walk_of = [&](int piece) {
      const auto share = my_share();
      return held_walk<Plan>(plan, share.row, plan.piece(share, piece), shared);
    };

    // Each warp folds its pieces, and the team finds the result.
    auto state = reduction.identity();
#pragma unroll 1
    for (int piece = 0; piece < plan.pieces_each; ++piece) {
      const auto walk = walk_of(piece);
      walk.hold(source, me);
      const auto mine =
          fold_walk<1, Plan::problem::reduced_index_operand>(reduction, source, walk, me, my_workspace<threads>());
      const auto of_piece = fold_lanes(mine, merging(reduction), plan.lanes);
      state = piece == 0 ? of_piece : reduction.merge(state, of_piece);
    }
    const auto share = my_share();
    const auto result = after_workspace<meeting, threads, Reduction>()->meet(reduction, plan, state, share.exists);
    if (share.exists && share.number == 0 && me.member == 0)
      second.write(results + share.row.of[Plan::problem::out_operand], result);

    // The transform goes backwards, since the last piece is still held.
#pragma unroll 1
    for (int piece = plan.pieces_each - 1; piece >= 0; --piece) {
      const auto walk = walk_of(piece);
      if (piece < plan.pieces_each - 1) walk.hold(source, me);
      for_each_in_walk<1, lead_operand>(source, walk, me, [&](const auto& elements, const auto& at, int) {
        second.transform(source.target, elements, at, result);
      });
    }
  });
}

} // namespace detail
GPUKIT_END_NAMESPACE
