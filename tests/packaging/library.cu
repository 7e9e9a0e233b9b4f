// Built twice, for two architectures, with LIBRARY_SUM naming the function.
#include <gpukit/reduce.cuh>

std::int64_t LIBRARY_SUM(const int* values, std::int64_t count) { return gpukit::sum(gpukit::view(values, count)); }
