// All of gpukit but nccl.cuh.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/core/needs_cuda.cuh>
#else

#include <gpukit/block.cuh>
#include <gpukit/concat.cuh>
#include <gpukit/elementwise.cuh>
#include <gpukit/exact_sum.cuh>
#include <gpukit/fused.cuh>
#include <gpukit/minmax.cuh>
#include <gpukit/moments.cuh>
#include <gpukit/reduce.cuh>
#include <gpukit/runtime.cuh>
#include <gpukit/segments.cuh>
#include <gpukit/transpose.cuh>

#ifdef __cpp_exceptions // which carry errors out of its threads
#include <gpukit/streamed.cuh>
#endif

#endif
