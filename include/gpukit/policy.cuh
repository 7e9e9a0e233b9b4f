// Launch policies: the first template parameter of every algorithm. They change speed, never correctness.
//
//     automatic                                      the default
//     policy<Threads, Unroll, MaxBlocks, Finish>     for elementwise calls and reductions
//     tile_policy<Rows, Cols, Threads>               for transposes
#pragma once

#include <gpukit/detail/core/policy.cuh>
