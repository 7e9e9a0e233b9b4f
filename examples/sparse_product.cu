// A CSR matrix times a vector. The matrix is the Laplacian of a star, so one row holds a third of all entries.
#include <gpukit/elementwise.cuh>
#include <gpukit/segments.cuh>

#include <thrust/device_vector.h>

#include <cstdio>
#include <vector>

struct csr_matrix {
  thrust::device_vector<int> row_starts;
  thrust::device_vector<int> columns;
  thrust::device_vector<float> values;
};

csr_matrix star(int nodes) {
  std::vector<int> row_starts{0, nodes};
  std::vector<int> columns{0};
  std::vector<float> values{static_cast<float>(nodes - 1)};
  for (int node = 1; node < nodes; ++node) columns.push_back(node);
  values.resize(nodes, -1);
  for (int node = 1; node < nodes; ++node) {
    columns.insert(columns.end(), {0, node});
    values.insert(values.end(), {-1, 1});
    row_starts.push_back(static_cast<int>(columns.size()));
  }
  return {row_starts, columns, values};
}

void multiply(const csr_matrix& matrix, const float* x, thrust::device_vector<float>& y) {
  const auto term = [x] __host__ __device__(float value, int column) { return value * x[column]; };
  gpukit::reduce_segments(gpukit::map(gpukit::zip(matrix.values, matrix.columns), term), matrix.row_starts, y,
                          gpukit::ops::sum{});
}

int main() try {
  constexpr int nodes = 1 << 20;
  thrust::device_vector<float> x(nodes, 1);
  thrust::device_vector<float> y(nodes);
  x[0] = 3;
  multiply(star(nodes), x.data().get(), y);
  gpukit::synchronize();

  const float hub = y.front();
  const float leaf = y.back();
  std::printf("the hub gets %.0f, and each leaf %.0f\n", hub, leaf);
  return hub == 2 * (nodes - 1) && leaf == -2 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
