// The loops in which a thread takes its share of a source. Each starts a batch of loads before it uses the first.
#pragma once

#include <gpukit/detail/device/source.cuh>
#include <gpukit/detail/shapes/strip_walk.cuh>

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
  // Seeing the same conditions twice, the compiler would put some of the loads after the first vector's work. So it
  // would if that work had no condition.
  const int still_reach = opaque(reach);
#pragma unroll
  for (int i = 0; i < Unroll; ++i) {
    if (Unroll > 1 && i * spacing >= still_reach) break;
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

/// Calls consume(elements, at(i), i) for each i below Unroll. No use has a condition, or its load would sink down to
/// it.
template <int Unroll, int Operand, class Source, class At, class Consume>
__device__ void take_full_batch(const Source& source, At at, Consume consume) {
  uninitialized<decltype(source.template fetch<Operand>(at(0)))> loads[Unroll];
#pragma unroll
  for (int i = 0; i < Unroll; ++i) ::new (&loads[i].value) auto(source.template fetch<Operand>(at(i)));
#pragma unroll
  for (int i = 0; i < Unroll; ++i) consume(source.unpack(loads[i].value), at(i), i);
}

/// Takes a strip in batches and then singly, where cursor(offsets) says what is at each place.
template <int Unroll, int Operand, class Source, class Strip, class Cursor, class Consume>
__device__ void take_strip(const Source& source, Strip strip, Cursor cursor, Consume consume) {
#pragma unroll 1
  for (; strip.size >= Unroll; strip.skip(Unroll))
    take_full_batch<Unroll, Operand>(source, [&](int i) { return cursor(strip[i]); }, consume);
  if constexpr (Unroll > 1) take_strip<1, Operand>(source, strip, cursor, consume);
}

/// Takes a strip of loose elements as vectors of Tall, and then the rest singly.
template <int Tall, int Operand, class Source, int Operands, class Consume>
__device__ void take_loose_strip(const Source& source, strip<Operands> left, Consume consume) {
#pragma unroll 1
  for (; left.size >= Tall; left.skip(Tall)) {
    const strided_cursor<Tall, aligned::element, Operands> at{left.top, left.down};
    consume(source.unpack(source.template fetch<Operand>(at)), at, 0);
  }
  const auto element = [](const offsets<Operands>& at) {
    return strided_cursor<1, aligned::element, Operands>{at, {}};
  };
  take_strip<smaller(Tall, tuning::loose_unroll), Operand>(source, left, element, consume);
}

template <class Walk>
using strip_member = decltype(Walk::strip_unroll);

/// A thread's share of a whole walk, in no particular order.
template <int Unroll, int Operand, class Source, class Walk, class Consume>
__device__ void for_each_in_walk(const Source& source, const Walk& walk, team_place me, Consume consume) {
  if constexpr (is_valid<strip_member, Walk>) {
#pragma unroll 1
    for (index_t batch = me.team; batch < walk.batches; batch += me.teams) {
      const index_t before = walk.loose_batches_before(batch);
      if (walk.loose_batches_before(batch + 1) != before) {
        if (const index_t i = before * me.members + me.member; i < walk.loose_strips)
          take_loose_strip<Walk::strip_unroll, Operand>(source, walk.loose_strip(i), consume);
      } else if (const index_t i = (batch - before) * me.members + me.member; i < walk.vector_strips) {
        take_strip<Unroll, Operand>(
            source, walk.vector_strip(i), [&](const auto& at) { return walk.vector_at(at); }, consume);
      }
    }
  } else {
    for_each_batch<Unroll, Operand>(source, walk.vectors, me, [&](index_t i) { return walk.vector(i); }, consume);
    me.team = me.teams - 1 - me.team; // loose elements go first to the last team, which had the fewest vectors
    for_each_batch<Walk::loose_unroll, Operand>(
        source, walk.loose, me, [&](index_t i) { return walk.element(i); }, consume);
  }
}

} // namespace detail
GPUKIT_END_NAMESPACE
