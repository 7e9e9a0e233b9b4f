// In-place transposes of 512 MiB to 1.5 GiB beside a copy. GPUKIT_SEED draws other shapes.
#include "support/pool.cuh"

#include <gpukit/transpose.cuh>

#include <cmath>
#include <cstdlib>
#include <random>

namespace bench {
namespace {

template <class T>
void add_case(const std::string& group, std::int64_t rows, std::int64_t cols) {
  const std::int64_t size = rows * cols;
  const std::string name = group + "/" + type_text<T>() + " " + std::to_string(rows) + "x" + std::to_string(cols);
  add_race(name, clock::stream, ceiling::copy, 2 * size * sizeof(T), [=](const race& race) {
    const pool<T> matrix(size);
    const pool<T> expected(size);
    const auto ours = [&](int call) { gpukit::transpose_in_place(gpukit::view(matrix[call], rows, cols), stream()); };
    gpukit::transpose(gpukit::view(matrix[0], rows, cols), gpukit::view(expected[0], cols, rows), stream());
    ours(0);
    require(same_bytes(matrix[0], expected[0], size * sizeof(T)));
    race.run({{"gpukit", ours}});
  });
}

template <class T>
void add_element_type(std::mt19937& random, int rectangles) {
  const auto between = [&](double low, double high) { // evenly on a logarithmic scale
    return std::llround(std::exp(std::uniform_real_distribution<double>(std::log(low), std::log(high))(random)));
  };
  const auto some_size = [&] { return between(512 * MiB, 1536 * MiB) / std::int64_t{sizeof(T)}; };
  const auto root = [](std::int64_t size) { return std::llround(std::ceil(std::sqrt(size))); };

  for (int i = 0; i < 3; ++i) {
    const std::int64_t side = root(some_size());
    add_case<T>("in place square", (side + 63) / 64 * 64, (side + 63) / 64 * 64);
    add_case<T>("in place square", side | 1, side | 1);
  }
  for (int i = 0; i < rectangles; ++i) {
    // In turn: skinny, sides with a common factor, and any sides, which are mostly coprime.
    const std::int64_t size = some_size();
    const std::int64_t factor = i % 3 == 1 ? between(2, 512) : 1;
    const std::int64_t narrow = (i % 3 == 0 ? between(2, 128) : between(512, root(size))) / factor * factor;
    const std::int64_t wide = (size / narrow / factor + 1) * factor;
    add_case<T>("in place rectangle", i % 2 == 0 ? narrow : wide, i % 2 == 0 ? wide : narrow);
  }
}

} // namespace

void add_races() {
  const char* seed = std::getenv("GPUKIT_SEED");
  std::mt19937 random(seed != nullptr ? std::stoul(seed) : 1);
  add_element_type<float>(random, 50);
  add_element_type<double>(random, 50);
  add_element_type<std::uint8_t>(random, 12);
  add_element_type<std::uint16_t>(random, 12);
}

} // namespace bench
