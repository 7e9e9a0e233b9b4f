// Numbers measured for walks and for the transform that goes straight from memory to memory.
#pragma once

#include <gpukit/detail/core/config.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail::tuning {

/// Wider vectors of large elements take more registers than their wide accesses repay. [transform]
inline constexpr int most_vector_bytes = 64;

/// More vectors in a batch add code and no speed. [policy sweep]
inline constexpr int most_unroll = 8;

/// Where nothing is read, two stores a thread make up for finding its place. [fill]
inline constexpr int unroll_without_loads = 2;

/// The registers that a thread can spare for the loads of a strip. [strided add, rows of 3 in 4]
inline constexpr int strip_registers = 16;

/// Loose elements in a batch, where a whole row may be loose. [strided rows]
inline constexpr int loose_unroll = 4;

/// A row counts as all vectors if at most one element in this many is loose. [strided add; broadcast]
inline constexpr index_t elements_per_loose = 16;

/// Past this many elements, strips have four vectors, or four batches of loose elements. Below it, that would leave
/// too few threads. [strided whole, 3 in 4]
inline constexpr index_t elements_for_long_strips = 1 << 24;
inline constexpr int vectors_in_long_strip = 4;
inline constexpr int batches_in_long_strip = 4;

/// Strips run along the innermost axis that has this many for each lane of a warp. [strided add, drawn shapes]
inline constexpr int strips_for_each_lane = 8;

/// From this many vectors on, each warp's share starts on a cache line, which costs a few more loose elements.
/// Otherwise two warps each fetch the line between them. [add, each array offset]
inline constexpr index_t vectors_for_line_alignment = 4096;

/// A transform makes one batch a thread: short-lived blocks keep the memory busier than a loop does. [policy sweep/add]
inline constexpr int direct_threads = 256;
inline constexpr int direct_bytes_in_flight = 32;

/// A strided walk takes more registers, which smaller blocks share out better. [broadcasts]
inline constexpr int strided_direct_threads = 128;

} // namespace detail::tuning
GPUKIT_END_NAMESPACE
