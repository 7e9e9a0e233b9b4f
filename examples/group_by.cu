// The count, mean, deviation and range of each shop's prices, in one pass over a column whose nulls are NaN.
#include <gpukit/elementwise.cuh>
#include <gpukit/minmax.cuh>
#include <gpukit/moments.cuh>
#include <gpukit/segments.cuh>

#include <thrust/device_vector.h>

#include <cmath>
#include <cstdio>

namespace ops = gpukit::ops;

int main() try {
  // The rows are sorted by shop. The second shop has none, and the last nearly all.
  const thrust::device_vector<int> first_rows{0, 10, 10, 1010, 1'000'010};
  thrust::device_vector<float> prices(first_rows.back());
  gpukit::transform(gpukit::indices(prices.size()), prices,
                    [] __device__(std::int64_t row) { return row % 10 == 0 ? NAN : static_cast<float>(row % 10); });

  const auto statistics = ops::skip_nan(ops::fuse(ops::moments{}, ops::minmax{}));
  using summary = gpukit::result_t<decltype(statistics), float>;
  thrust::device_vector<summary> shops(first_rows.size() - 1);
  gpukit::reduce_segments(prices, first_rows, shops, statistics);
  gpukit::synchronize();

  bool right = true;
  for (const summary shop : shops) {
    const auto [spread, range] = shop;
    std::printf("%7lld prices: mean %.2f, deviation %.2f, from %.0f to %.0f\n", static_cast<long long>(spread.count),
                spread.mean, std::sqrt(spread.variance()), range.min, range.max);
    right &= spread.count == 0 || (std::abs(spread.mean - 5) < 1e-9 && range.min == 1 && range.max == 9);
  }
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
