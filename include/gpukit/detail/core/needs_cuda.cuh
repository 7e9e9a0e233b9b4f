// All that a header with kernels gives a compiler without CUDA, so that this is the only error.
#pragma once

#error "this gpukit header has CUDA kernels: include it from a .cu file, and compile that with nvcc or clang"
