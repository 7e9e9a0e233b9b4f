// All of gpukit but nccl.cuh.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/core/needs_cuda.cuh>
#else

#include <gpukit/block.cuh>
#include <gpukit/elementwise.cuh>
#include <gpukit/exact_sum.cuh>
#include <gpukit/fused.cuh>
#include <gpukit/minmax.cuh>
#include <gpukit/moments.cuh>
#include <gpukit/reduce.cuh>
#include <gpukit/runtime.cuh>
#include <gpukit/streamed.cuh>
#include <gpukit/transpose.cuh>

#endif
