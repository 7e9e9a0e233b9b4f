// ops::moments: the count, mean and variance in one pass.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/core/needs_cuda.cuh>
#else

#include <gpukit/detail/operators/moments.cuh>
#include <gpukit/reduce.cuh>

#endif
