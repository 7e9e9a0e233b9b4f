// The loops in which a thread takes its share of a source. Each starts a batch of loads before it uses the first.
#pragma once

#include <gpukit/detail/device/source.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// A thread's place among those that share a walk: which member of which team it is.
struct team_place {
  int member;
  int members;
  index_t team;
  index_t teams;
};

/// Calls consume(elements, cursor, i) for a batch of the vectors first + i * spacing that are below `count`.
template <int Unroll, int Operand, class Source, class Locate, class Consume>
__device__ void take_batch(const Source& source, index_t first, int spacing, index_t count, Locate locate,
                           Consume consume) {
  if (first >= count) return;
  using fetched = decltype(source.template fetch<Operand>(locate(first)));
  const int reach = static_cast<int>(smaller<index_t>(count - first, INT32_MAX));
  decltype(locate(first)) at[Unroll];
  uninitialized<fetched> loads[Unroll];
#pragma unroll
  for (int i = 0; i < Unroll; ++i) {
    if (i > 0 && i * spacing >= reach) continue;
    at[i] = locate(first + i * spacing);
    ::new (&loads[i].value) fetched(source.template fetch<Operand>(at[i]));
  }
  // Seeing the same conditions twice, the compiler would put some of the loads after the first vector's work.
  const int still_reach = opaque(reach);
#pragma unroll
  for (int i = 0; i < Unroll; ++i) {
    if (i > 0 && i * spacing >= still_reach) break;
    consume(source.unpack(loads[i].value), at[i], i);
  }
}

/// A thread's share of the vectors below `count`.
template <int Unroll, int Operand, class Source, class Locate, class Consume>
__device__ void for_each_batch(const Source& source, index_t count, team_place me, Locate locate, Consume consume) {
#pragma unroll 1
  for (index_t first = me.team * me.members * Unroll + me.member; first < count;
       first += me.teams * me.members * Unroll) {
    take_batch<Unroll, Operand>(source, first, me.members, count, locate, consume);
  }
}

/// Calls consume(elements, cursor, i) for vectors of Tall elements of a strip, and then for the rest singly. Here i is
/// the vector's place in the strip.
template <int Tall, int Operand, class Source, class Strip, class Consume>
__device__ void for_each_in_strip(const Source& source, const Strip& strip, Consume consume) {
  int done = 0;
#pragma unroll 1
  for (; done + Tall <= strip.size; done += Tall) {
    const auto at = strip.template vector<Tall>(done);
    consume(source.unpack(source.template fetch<Operand>(at)), at, done);
  }
  constexpr int together = smaller(Tall, 4);
#pragma unroll 1
  for (; done < strip.size; done += together) {
    take_batch<together, Operand>(
        source, done, 1, strip.size, [&](int i) { return strip.template vector<1>(i); },
        [&](const auto& element, const auto& at, int i) { consume(element, at, done + i); });
  }
}

template <class Walk>
using strip_member = decltype(Walk::strip_unroll);

/// Readies a walk for teams of this size.
template <class Walk>
Walk dealt_to(Walk walk, [[maybe_unused]] int threads, [[maybe_unused]] int unroll) {
  if constexpr (is_valid<strip_member, Walk>) walk.deal_to(threads, unroll);
  return walk;
}

/// A thread's share of a whole walk, in no particular order.
template <int Unroll, int Operand, class Source, class Walk, class Consume>
__device__ void for_each_in_walk(const Source& source, const Walk& walk, team_place me, Consume consume) {
  const auto vector = [&](index_t i) { return walk.vector(i); };
  if constexpr (is_valid<strip_member, Walk>) {
#pragma unroll 1
    for (index_t batch = me.team; batch < walk.batches; batch += me.teams) {
      const index_t before = walk.strip_batches_before(batch);
      if (walk.strip_batches_before(batch + 1) == before) {
        take_batch<Unroll, Operand>(source, (batch - before) * me.members * Unroll + me.member, me.members,
                                    walk.vectors, vector, consume);
      } else if (const index_t i = before * me.members + me.member; i < walk.loose) {
        for_each_in_strip<Walk::strip_unroll, Operand>(source, walk.strip_at(i), consume);
      }
    }
  } else {
    for_each_batch<Unroll, Operand>(source, walk.vectors, me, vector, consume);
    me.team = me.teams - 1 - me.team; // loose elements go first to the last team, which had the fewest vectors
    for_each_batch<Walk::loose_unroll, Operand>(
        source, walk.loose, me, [&](index_t i) { return walk.element(i); }, consume);
  }
}

} // namespace detail
GPUKIT_END_NAMESPACE
