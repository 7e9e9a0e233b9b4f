// A CSR matrix times a vector, as a reduction of segments, beside cuSPARSE.
#include "support/lengths.cuh"

#include <gpukit/segments.cuh>

#include <cusparse.h>

namespace bench {
namespace {

using gpukit::view;
using std::int64_t;

struct times_entry {
  const float* x;
  __host__ __device__ float operator()(float value, int column) const { return value * x[column]; }
};

void require_success(cusparseStatus_t status) { require(status == CUSPARSE_STATUS_SUCCESS); }

/// One of cuSPARSE's algorithms, with its analysis of the matrix done.
class cusparse_product {
public:
  cusparse_product(int64_t rows, int64_t entries, void* offsets, void* columns, float* values, float* x, float* y,
                   cusparseSpMVAlg_t algorithm)
      : algorithm_(algorithm) {
    require_success(cusparseCreate(&handle_));
    require_success(cusparseSetStream(handle_, stream()));
    require_success(cusparseCreateCsr(&matrix_, rows, rows, entries, offsets, columns, values, CUSPARSE_INDEX_32I,
                                      CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
    require_success(cusparseCreateDnVec(&x_, rows, x, CUDA_R_32F));
    require_success(cusparseCreateDnVec(&y_, rows, y, CUDA_R_32F));
    std::size_t bytes = 0;
    call(cusparseSpMV_bufferSize, &bytes);
    scratch_ = allocate(static_cast<int64_t>(bytes));
    call(cusparseSpMV_preprocess, scratch_.get());
  }
  ~cusparse_product() {
    cusparseDestroyDnVec(x_);
    cusparseDestroyDnVec(y_);
    cusparseDestroySpMat(matrix_);
    cusparseDestroy(handle_);
  }
  cusparse_product(const cusparse_product&) = delete;
  cusparse_product& operator=(const cusparse_product&) = delete;

  void operator()(int) const { call(cusparseSpMV, scratch_.get()); }

private:
  template <class Function, class Last>
  void call(Function function, Last last) const {
    const float one = 1;
    const float zero = 0;
    require_success(function(handle_, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix_, x_, &zero, y_, CUDA_R_32F,
                             algorithm_, last));
  }

  cusparseHandle_t handle_{};
  cusparseSpMatDescr_t matrix_{};
  cusparseDnVecDescr_t x_{};
  cusparseDnVecDescr_t y_{};
  cusparseSpMVAlg_t algorithm_;
  device_memory scratch_;
};

/// A banded matrix has its entries round the diagonal, and any other has them anywhere.
void race_product(const distribution& lengths, int64_t entries, bool is_banded) {
  const std::string name = "sparse product/" + lengths.name + ", " + std::to_string(entries) + " entries";
  add_race(name, clock::stream, ceiling::read, 8 * entries, [=](const race& r) {
    const std::vector<int> cuts = lengths.offsets(entries);
    const int rows = static_cast<int>(cuts.size()) - 1;
    std::vector<int> places(entries);
    std::minstd_rand engine(rows);
    for (int row = 0; row < rows; ++row) {
      for (int i = cuts[row]; i < cuts[row + 1]; ++i) places[i] = (is_banded ? row + i - cuts[row] : engine()) % rows;
      std::sort(places.begin() + cuts[row], places.begin() + cuts[row + 1]);
    }
    const device_memory offsets = upload(cuts);
    const device_memory columns = upload(places);
    const pool<float> values(entries, 0, 0);
    const pool<float> x(rows, 0, 0);
    const pool<float> y(2 * rows, 0, 0);

    const auto ours = [&](int) {
      const auto matrix = gpukit::zip(view(values[0], entries), view(reinterpret_cast<int*>(columns.get()), entries));
      gpukit::reduce_segments(gpukit::map(matrix, times_entry{x[0]}),
                              view(reinterpret_cast<int*>(offsets.get()), rows + 1), view(y[0], rows),
                              gpukit::ops::sum{}, stream());
    };
    const auto peer = [&](cusparseSpMVAlg_t algorithm) {
      return cusparse_product(rows, entries, offsets.get(), columns.get(), values[0], x[0], y[0] + rows, algorithm);
    };
    const cusparse_product usual = peer(CUSPARSE_SPMV_ALG_DEFAULT);
    const cusparse_product repeatable = peer(CUSPARSE_SPMV_CSR_ALG2);
    ours(0);
    usual(0);
    for (const int row : {0, rows / 2, rows - 1})
      require(std::abs(download(y[0] + row) - download(y[0] + rows + row)) < 1e-4 * (1 + cuts[row + 1] - cuts[row]));
    r.with_bytes(8 * entries + int64_t{12} * rows)
        .run({{"gpukit", ours}, {"cuSPARSE", std::cref(usual)}, {"cuSPARSE, repeatable", std::cref(repeatable)}});
  });
}

distribution band(int64_t width) {
  return {"band of " + std::to_string(width), [=](auto, auto, auto&) { return width; }};
}

} // namespace

void add_races() {
  race_product(power_law(), 1 << 25, false);
  for (const int width : {7, 27}) race_product(band(width), 1 << 25, true);
}

void draw_races() {
  race_product(power_law(static_cast<int>(between(1, 10))), log_between(1 << 16, 1 << 25), false);
  race_product(band(log_between(3, 200)), log_between(1 << 16, 1 << 25), true);
}

} // namespace bench
