#include <gpukit/elementwise.cuh>
#include <gpukit/gpukit.cuh>
#include <gpukit/reduce.cuh>
