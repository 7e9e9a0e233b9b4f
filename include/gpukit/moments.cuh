// ops::moments: the count, mean and variance in one pass.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/needs_cuda.cuh>
#else

#include <gpukit/detail/reduce/moments.cuh>
#include <gpukit/reduce.cuh>

#endif
