#include <gpukit/reduce.cuh>

int main() try { return gpukit::sum(gpukit::indices(4)) == 6 ? 0 : 1; } catch (const std::exception&) {
  return 1;
}
