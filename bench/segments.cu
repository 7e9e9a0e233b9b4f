// Unequal segments, beside CUB and beside a thread for each segment.
#include "support/lengths.cuh"
#include "support/peers.cuh"
#include "support/summary.cuh"

#include <gpukit/segments.cuh>

namespace bench {
namespace {

using gpukit::view;
using std::int64_t;
namespace ops = gpukit::ops;
constexpr int64_t large = 512 * MiB;

template <class T, class Result>
__global__ void sum_with_a_thread_each(const T* in, const int* offsets, int64_t results, int columns, Result* out) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= results) return;
  const int segment = static_cast<unsigned>(i) / columns;
  const T* const column = in + (i - segment * columns);
  Result total = 0;
  for (int row = offsets[segment], end = offsets[segment + 1]; row < end; ++row)
    total += static_cast<Result>(column[row * columns]);
  out[i] = total;
}

template <class T, class Op, int Rank = 1>
void race_segments(const std::string& group, const distribution& lengths, int64_t bytes = large, int columns = 1) {
  using result = gpukit::result_t<Op, T>;
  const int64_t rows = bytes / sizeof(T) / columns;
  const std::string name = group + "/" + type_text<T>() + " " + size_text(bytes) + " " + lengths.name +
                           (Rank == 2 ? ", " + std::to_string(columns) + " columns" : "");
  add_race(name, clock::stream, ceiling::read, bytes, [=](const race& r) {
    const std::vector<int> cuts = lengths.offsets(rows);
    const auto segments = static_cast<int64_t>(cuts.size()) - 1;
    const device_memory on_device = upload(cuts);
    const auto* const offsets = reinterpret_cast<const int*>(on_device.get());
    const pool<T> in(rows * columns);
    const device_memory memory = allocate(segments * columns * sizeof(result));
    auto* const out = reinterpret_cast<result*>(memory.get());

    const auto ours = [&](int i) {
      const auto shaped = [&](auto* data, int64_t length) {
        if constexpr (Rank == 1) return view(data, length);
        if constexpr (Rank == 2) return view(data, length, columns);
      };
      gpukit::reduce_segments(shaped(in[i], rows), view(offsets, segments + 1), shaped(out, segments), Op{}, stream());
    };
    std::vector<contender> contenders{{"gpukit", ours}};
    if constexpr (Rank == 1)
      contenders.push_back({"CUB", [&](int i) { cub_segments<Op>(in[i], offsets, segments, out); }});
    // Past this length a lone thread takes seconds.
    const int64_t longest =
        std::inner_product(cuts.begin() + 1, cuts.end(), cuts.begin(), 0, gpukit::maximum{}, std::minus<>{});
    if constexpr (std::is_same_v<Op, ops::sum>) {
      const auto by_threads = [&](int i) {
        sum_with_a_thread_each<<<(segments * columns + 127) / 128, 128, 0, stream()>>>(
            in[i], offsets, segments * columns, columns, out);
      };
      if (longest <= 200'000) contenders.push_back({"a thread each", by_threads});
    }

    ours(0);
    for (const int64_t s : {int64_t{100} % segments, segments / 2, segments - 1}) {
      const layout part = layout({rows, columns}).sliced(0, cuts[s], cuts[s + 1]).sliced(1, columns - 1, columns);
      if (part.size() > 0) require_reduced<Op>(out + (s + 1) * columns - 1, in[0], part);
    }
    r.with_bytes(bytes + segments * (sizeof(int) + columns * sizeof(result))).run(contenders);
  });
}

template <class T, class Op>
void race_distributions(const std::string& group) {
  for (const distribution& lengths : {uniform(24), uniform(100), uniform(300), uniform(2000), power_law(),
                                      mostly_empty(), one_giant(), equal_parts(8)})
    race_segments<T, Op>(group, lengths);
}

std::vector<distribution> seven_distributions() {
  return {uniform(16), uniform(100), uniform(2000), uniform(100'000), power_law(), one_giant(), equal_parts(8)};
}

} // namespace

void add_races() {
  for (const distribution& lengths : seven_distributions()) race_segments<float, ops::sum>("seven segments", lengths);
  race_distributions<float, ops::sum>("segments, sum");
  race_distributions<double, ops::sum>("segments, sum");
  race_distributions<float, ops::minmax>("segments, minmax");
  race_distributions<int64_t, ops::minmax>("segments, minmax");
  race_distributions<float, ops::argmax>("segments, argmax");
  race_distributions<__half, ops::sum>("narrow segments, sum");
  race_distributions<std::uint8_t, ops::sum>("narrow segments, sum");
  for (const int longest : {2, 4, 8}) {
    race_segments<float, ops::sum>("short segments, sum", uniform(longest), large / 2);
    race_segments<double, ops::sum>("short segments, sum", uniform(longest));
  }
  for (const int columns : {3, 8, 17, 32, 100, 128, 1024}) {
    for (const distribution& lengths : {uniform(24), uniform(2000), power_law()})
      race_segments<float, ops::sum, 2>("segments of rows", lengths, large, columns);
    race_segments<__half, ops::sum, 2>("narrow segments of rows", uniform(100), large, columns);
  }
  for (const int64_t bytes : {64 * KiB, MiB, 16 * MiB}) {
    for (const distribution& lengths : seven_distributions())
      race_segments<float, ops::sum>("small segments", lengths, bytes);
  }
}

void draw_races() {
  const auto any_size = [] { return log_between(16 * KiB, large / 4) * 4; };
  race_segments<float, ops::sum>("segments, sum", any_distribution(), any_size());
  race_segments<double, ops::sum>("segments, sum", any_distribution());
  race_segments<int64_t, ops::minmax>("segments, minmax", any_distribution());
  race_segments<float, ops::argmax>("segments, argmax", any_distribution());
  race_segments<__half, ops::sum>("narrow segments, sum", any_distribution());
  race_segments<float, ops::sum, 2>("segments of rows", any_distribution(), large, log_between(2, 1024));
}

} // namespace bench
