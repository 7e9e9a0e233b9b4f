// Transposes and permutations beside a copy, and beside cuBLAS where it has the element size.
#include "support/draw.cuh"
#include "support/pool.cuh"

#include <gpukit/transpose.cuh>

#include <cublas_v2.h>

#include <numeric>

namespace bench {
namespace {

using extents = std::vector<std::int64_t>;
using axes = std::vector<int>;

constexpr std::int64_t large = 256 * MiB;

template <int Bytes>
struct alignas(Bytes & -Bytes) element {
  unsigned char bytes[Bytes];
};

/// Unit axes in front bring every case to rank 8, so that one type of view serves all.
struct permutation {
  static constexpr int rank = 8;
  cuda::std::array<std::int64_t, rank> in{};
  cuda::std::array<std::int64_t, rank> out{};
  cuda::std::array<int, rank> order{};
  std::int64_t size = 1;

  permutation(const extents& shape, const axes& given) {
    const int units = rank - static_cast<int>(shape.size());
    for (int d = 0; d < rank; ++d) {
      in[d] = d < units ? 1 : shape[d - units];
      order[d] = d < units ? d : given[d - units] + units;
      size *= in[d];
    }
    for (int d = 0; d < rank; ++d) out[d] = in[order[d]];
  }

  [[nodiscard]] __device__ std::int64_t source(std::int64_t i) const {
    std::int64_t index[rank];
    for (int d = rank - 1; d >= 0; --d) {
      index[order[d]] = i % out[d];
      i /= out[d];
    }
    for (int d = 0; d < rank; ++d) i = i * in[d] + index[d];
    return i;
  }
};

/// Compares every 61st element, which meets every place in a tile.
__global__ void find_wrong(permutation p, const char* in, const char* out, int bytes, int* wrong) {
  const std::int64_t i = (std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x) * 61;
  if (i >= p.size) return;
  const std::int64_t from = p.source(i);
  for (int b = 0; b < bytes; ++b) {
    if (in[from * bytes + b] != out[i * bytes + b]) *wrong = 1;
  }
}

void require_permuted(const permutation& p, const void* in, const void* out, int element_bytes) {
  static const device_memory flag = allocate(sizeof(int));
  int* wrong = reinterpret_cast<int*>(flag.get());
  gpukit::check(cudaMemsetAsync(wrong, 0, sizeof(int), stream()));
  find_wrong<<<p.size / 61 / 256 + 1, 256, 0, stream()>>>(p, static_cast<const char*>(in),
                                                          static_cast<const char*>(out), element_bytes, wrong);
  require(download(wrong) == 0);
}

cublasHandle_t cublas() {
  static const cublasHandle_t handle = [] { // NOLINT(misc-misplaced-const)
    cublasHandle_t created{};
    require(cublasCreate(&created) == CUBLAS_STATUS_SUCCESS);
    require(cublasSetStream(created, stream()) == CUBLAS_STATUS_SUCCESS);
    return created;
  }();
  return handle;
}

template <class T, class Geam>
void geam(Geam function, T one, const void* in, void* out, int rows, int cols) {
  const T zero{};
  T* result = static_cast<T*>(out);
  require(function(cublas(), CUBLAS_OP_T, CUBLAS_OP_N, rows, cols, &one, static_cast<const T*>(in), cols, &zero, result,
                   rows, result, rows) == CUBLAS_STATUS_SUCCESS);
}

enum class peer : std::uint8_t { none, cublas };

/// The input starts `offset` elements past a 256-byte boundary, and the output three times as far.
template <int Bytes>
void add_case(const std::string& group, const extents& shape, const axes& order, peer rival = peer::none,
              int offset = 0) {
  const permutation p(shape, order);
  std::string name = group + "/" + std::to_string(Bytes) + "B ";
  for (const std::int64_t extent : shape) name += std::to_string(extent) + "x";
  name.back() = ' ';
  for (const int axis : order) name += std::to_string(axis);

  add_race(name, clock::stream, ceiling::copy, 2 * p.size * Bytes, [=](const race& race) {
    // Reals, because cuBLAS computes with what it moves.
    using real = std::conditional_t<Bytes % 8 == 0, double, std::conditional_t<Bytes % 4 == 0, float, std::uint8_t>>;
    constexpr int reals = Bytes / sizeof(real);
    const pool<real> in(p.size * reals, offset * reals);
    const pool<real> out(p.size * reals, 3 * offset * reals);
    using view = cuda::std::mdspan<element<Bytes>, cuda::std::dextents<std::int64_t, permutation::rank>>;
    const auto ours = [&](int call) {
      auto* from = reinterpret_cast<element<Bytes>*>(in[call]);
      auto* to = reinterpret_cast<element<Bytes>*>(out[call]);
      if (shape.size() == 2) {
        gpukit::transpose(gpukit::view(from, shape[0], shape[1]), gpukit::view(to, shape[1], shape[0]), stream());
      } else {
        gpukit::permute(view(from, p.in), view(to, p.out), p.order, stream());
      }
    };
    const auto theirs = [&](int call) {
      if (Bytes == 4) geam(cublasSgeam, 1.0F, in[call], out[call], shape[0], shape[1]);
      if (Bytes == 8) geam(cublasDgeam, 1.0, in[call], out[call], shape[0], shape[1]);
      if (Bytes == 16) geam(cublasZgeam, cuDoubleComplex{1, 0}, in[call], out[call], shape[0], shape[1]);
    };
    std::vector<contender> contenders{{"gpukit", ours}};
    if (rival == peer::cublas && (Bytes == 4 || Bytes == 8 || Bytes == 16)) contenders.push_back({"cuBLAS", theirs});
    for (const contender& who : contenders) {
      gpukit::check(cudaMemsetAsync(out[0], 0, p.size * Bytes, stream()));
      who.run(0);
      require_permuted(p, in[0], out[0], Bytes);
    }
    race.run(contenders, {"permute", "u" + std::to_string(8 * Bytes), shape, order});
  });
}

/// The extent that brings an array with `others` elements on its other axes to 256 MiB.
template <int Bytes>
std::int64_t filling(std::int64_t others, std::int64_t bytes = large) {
  return (bytes / Bytes + others - 1) / others;
}

template <int Bytes>
void add_matrices(const std::string& aligned, const std::string& odd) {
  const auto side = static_cast<std::int64_t>(std::sqrt(large / Bytes));
  for (int i = 0; i < 6; ++i) {
    const std::int64_t rows = between(side / 4, side * 4) / 64 * 64;
    add_case<Bytes>(aligned, {rows, (filling<Bytes>(rows) + 63) / 64 * 64}, {1, 0}, peer::cublas);
    add_case<Bytes>(odd, {rows + 1, filling<Bytes>(rows) | 1}, {1, 0}, peer::cublas, i);
  }
}

template <int Bytes>
void add_random_permutation(std::int64_t bytes = large) {
  // The axes share the size out by random weights.
  const auto rank = static_cast<int>(between(3, 8));
  std::vector<double> weights(rank);
  for (double& weight : weights) weight = static_cast<double>(between(30, 130));
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  extents shape;
  std::int64_t size = 1;
  for (int d = 1; d < rank; ++d) {
    shape.push_back(std::max<std::int64_t>(2, std::llround(std::pow(bytes / Bytes, weights[d] / total))));
    size *= shape.back();
  }
  shape.push_back(filling<Bytes>(size, bytes));
  std::shuffle(shape.begin(), shape.end(), random());
  axes order(rank);
  std::iota(order.begin(), order.end(), 0);
  while (std::is_sorted(order.begin(), order.end())) std::shuffle(order.begin(), order.end(), random());
  add_case<Bytes>("permute random", shape, order);
}

template <int Bytes>
void add_element_size() {
  add_matrices<Bytes>("transpose aligned", "transpose odd");
  for (std::int64_t k = 2; k <= 128; ++k) {
    const std::int64_t n = filling<Bytes>(k) + between(0, 999);
    add_case<Bytes>("transpose N x k", {n, k}, {1, 0});
    add_case<Bytes>("transpose k x N", {k, n}, {1, 0});
  }
  for (const std::int64_t side : {3, 4, 5, 8, 13, 16, 24, 32, 47, 63, 64}) {
    add_case<Bytes>("transpose batches", {filling<Bytes>(side * side), side, side}, {0, 2, 1});
  }
  for (const auto& [side, channels] : {std::pair{224, 3}, {299, 3}, {56, 64}, {14, 256}, {7, 2048}}) {
    const std::int64_t images = filling<Bytes>(side * side * channels);
    add_case<Bytes>("permute images", {images, side, side, channels}, {0, 3, 1, 2});
    add_case<Bytes>("permute images", {images, channels, side, side}, {0, 2, 3, 1});
  }
  for (const auto& [heads, width] : {std::pair{12, 64}, {32, 80}, {16, 128}}) {
    const std::int64_t batch = filling<Bytes>(1024 * heads * width);
    add_case<Bytes>("permute heads", {batch, 1024, heads, width}, {0, 2, 1, 3});
    add_case<Bytes>("permute heads", {batch, 1024, heads, width}, {0, 2, 3, 1});
  }
  for (int i = 0; i < 40; ++i) add_random_permutation<Bytes>();
  for (const std::int64_t side : {2, 3, 8, 17, 64, 127, 512, 2047}) {
    add_case<Bytes>("transpose heat map", {filling<Bytes>(side), side}, {1, 0}, peer::cublas);
    add_case<Bytes>("transpose heat map", {side, filling<Bytes>(side)}, {1, 0}, peer::cublas);
  }
}

template <int Bytes>
void add_uneven_element_size() {
  const std::string group = "transpose 3 and 12 bytes";
  add_matrices<Bytes>(group, group);
  for (const std::int64_t k : {3, 17, 100}) {
    add_case<Bytes>(group, {filling<Bytes>(k), k}, {1, 0});
    add_case<Bytes>(group, {k, filling<Bytes>(k)}, {1, 0});
  }
}

template <int Bytes>
void draw_cases() {
  for (int i = 0; i < 3; ++i) {
    const std::int64_t size = any_bytes<element<Bytes>>() / Bytes;
    const std::int64_t rows = log_between(1, size);
    add_case<Bytes>("transpose", {rows, size / rows}, {1, 0}, peer::cublas, any_offset());
    add_random_permutation<Bytes>(any_bytes<element<Bytes>>(5 * GiB));
  }
}

} // namespace

void add_races() {
  for (const extents& shape : {extents{16384, 16384}, {16383, 16385}, {1 << 26, 3}, {3, 1 << 26}, {1 << 23, 17}}) {
    add_case<4>("transpose float", shape, {1, 0}, peer::cublas);
  }
  for (std::int64_t side = 32; side <= 4096; side *= 2) {
    add_case<4>("transpose small", {side, side}, {1, 0}, peer::cublas);
    add_case<4>("transpose small", {side - 1, side + 1}, {1, 0}, peer::cublas);
  }
  add_case<12>("permute deep", {24, 3, 53, 9, 14, 15, 4, 3}, {0, 5, 4, 2, 1, 7, 6, 3}); // its tiles have five levels
  add_element_size<1>();
  add_element_size<2>();
  add_element_size<4>();
  add_element_size<8>();
  add_element_size<16>();
  add_uneven_element_size<3>();
  add_uneven_element_size<12>();
}

void draw_races() {
  draw_cases<1>();
  draw_cases<2>();
  draw_cases<3>();
  draw_cases<4>();
  draw_cases<8>();
  draw_cases<12>();
  draw_cases<16>();
}

} // namespace bench
