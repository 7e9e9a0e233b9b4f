// Distributions of the lengths of segments.
#pragma once

#include "draw.cuh"
#include "pool.cuh"

namespace bench {

struct distribution {
  std::string name;
  /// The length of segment number `segment`, where all add up to `total`.
  std::function<std::int64_t(std::int64_t segment, std::int64_t total, std::minstd_rand& engine)> length;

  /// The same for every call.
  template <class Offset = int>
  [[nodiscard]] std::vector<Offset> offsets(std::int64_t total) const {
    std::minstd_rand engine(total);
    std::vector<Offset> all{0};
    while (all.back() < total) all.push_back(std::min(all.back() + length(all.size() - 1, total, engine), total));
    return all;
  }
};

inline distribution uniform(std::int64_t longest) {
  return {"0 to " + std::to_string(longest), [=](auto, auto, auto& engine) { return engine() % (longest + 1); }};
}

/// Pareto's, with the exponent 1.2. The mean is about five times the least.
inline distribution power_law(int least = 3) {
  return {"power law from " + std::to_string(least), [=](auto, auto, auto& engine) {
            return std::llround(least * std::pow(1.0 * engine.max() / engine(), 1 / 1.2));
          }};
}

inline distribution mostly_empty() {
  return {"mostly empty", [](auto, auto, auto& engine) { return engine() % 20 == 0 ? engine() % 600 : 0; }};
}

inline distribution one_giant() {
  return {"one giant", [](auto segment, std::int64_t total, auto& engine) -> std::int64_t {
            return segment == 100 ? total / 2 : engine() % 17;
          }};
}

inline distribution equal_parts(std::int64_t parts) {
  return {std::to_string(parts) + " equal", [=](auto, std::int64_t total, auto&) { return total / parts + 1; }};
}

inline distribution any_distribution() {
  const std::int64_t kind = between(0, 3);
  if (kind == 0) return power_law(static_cast<int>(log_between(1, 100)));
  return kind == 1 ? equal_parts(log_between(1, 1000)) : uniform(log_between(2, 100'000));
}

template <class T>
device_memory upload(const std::vector<T>& values) {
  device_memory memory = allocate(values.size() * sizeof(T));
  gpukit::check(cudaMemcpyAsync(memory.get(), static_cast<const void*>(values.data()), values.size() * sizeof(T),
                                cudaMemcpyDefault, stream()));
  gpukit::check(cudaStreamSynchronize(stream()));
  return memory;
}

} // namespace bench
