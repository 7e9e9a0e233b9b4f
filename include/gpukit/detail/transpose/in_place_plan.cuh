// Transposes a rectangle in place in three passes, with a little scratch memory.
//
// A tall matrix is cut into P bands of m rows and Q groups of n columns, and so into P x Q blocks:
//
//     [P][m][Q][n]  --1-->  [P][Q][n][m]  --2-->  [Q][P][n][m]  --3-->  [Q][n][P][m]
//
//  1. Each band is transposed into the room that the bands before it have left. The first ones go to scratch, so the
//     blocks lie in a workspace that begins in scratch and continues at the start of the matrix.
//  2. The blocks, each of them contiguous, move along the cycles of a P x Q transpose.
//  3. From the last to the first, each group's blocks interleave into their final rows, which takes back the shift.
//
// The rows that fill no band wait in scratch, and the last group is padded. A wide matrix is the same steps backwards.
#pragma once

#include <gpukit/detail/shapes/divisor.cuh>
#include <gpukit/detail/transpose/move.cuh>

#include <algorithm>
#include <functional>
#include <vector>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Memory pools grow in steps of 32 MiB, so the budget is a whole number of them.
inline index_t in_place_scratch_budget(index_t matrix_bytes) {
  constexpr index_t pool_step = index_t{32} << 20;
  return larger<index_t>(matrix_bytes / 16 / pool_step, 2) * pool_step;
}

/// The transpose of a matrix of blocks, of which the first few are in scratch.
struct block_cycles {
  std::uintptr_t scratch;
  std::uintptr_t matrix;
  int scratch_blocks;
  index_t block_bytes;
  divisor<int> rows;
  int cols;

  block_cycles(std::uintptr_t in_scratch, std::uintptr_t in_matrix, index_t shift, index_t bytes, index_t block_rows,
               index_t block_cols)
      : scratch(in_scratch), matrix(in_matrix), scratch_blocks(static_cast<int>(shift)), block_bytes(bytes),
        rows(static_cast<int>(block_rows)), cols(static_cast<int>(block_cols)) {}

  [[nodiscard]] __host__ __device__ int blocks() const { return rows.value() * cols; }

  [[nodiscard]] __host__ __device__ std::uintptr_t address(int block) const {
    return block < scratch_blocks ? scratch + block * block_bytes : matrix + (block - scratch_blocks) * block_bytes;
  }

  /// The block that is to take this one's place.
  [[nodiscard]] __host__ __device__ int source(int block) const {
    const auto [col, row] = rows.divide(block);
    return row * cols + col;
  }

  /// Whether the block moves and is the first of its cycle.
  [[nodiscard]] __host__ __device__ bool leads_cycle(int block) const {
    int other = source(block);
    if (other == block) return false;
    while (other > block) other = source(other);
    return other == block;
  }
};

/// A strided copy between places that do not overlap.
struct in_place_copy {
  std::uintptr_t address[2];
  axis<2> axes[3];

  [[nodiscard]] in_place_copy reversed() const {
    in_place_copy back = *this;
    std::swap(back.address[reading], back.address[writing]);
    for (axis<2>& a : back.axes) std::swap(a.stride[reading], a.stride[writing]);
    return back;
  }

  [[nodiscard]] word_move as_move(int element_bytes) const {
    axis_list<2> list;
    for (const axis<2>& a : axes) list.push_back(a);
    return plan_move(address[reading], address[writing], element_bytes, list);
  }
};

struct in_place_steps {
  std::vector<in_place_copy> before;
  block_cycles cycles;
  std::vector<in_place_copy> after;
};

class in_place_plan {
public:
  /// Precondition: the matrix is not empty.
  in_place_plan(std::uintptr_t address, index_t rows, index_t cols, int element_bytes, index_t budget)
      : matrix_(address), wide_(rows < cols), rows_(larger(rows, cols)), cols_(smaller(rows, cols)),
        element_(element_bytes) {
    if (rows_ * cols_ * element_ <= budget) {
      scratch_bytes_ = rows_ * cols_ * element_; // no bands: every row waits in scratch
      return;
    }
    // Few bands and groups make few launches and large blocks.
    const index_t least = rows_ * cols_ * element_ / budget + 1;
    for (index_t extra = 0; extra <= 8 * least; ++extra) {
      for (index_t extra_bands = 0; extra_bands <= extra; ++extra_bands) {
        if (cut(least + extra_bands, least + extra - extra_bands, budget)) return;
      }
    }
    // Only a few huge elements get here. They serve as the blocks, which needs no scratch.
    elements_are_blocks_ = true;
    scratch_bytes_ = 0;
  }

  [[nodiscard]] index_t scratch_bytes() const { return scratch_bytes_; }

  /// The start of scratch, if its blocks have padding that moves without having been written.
  [[nodiscard]] index_t bytes_to_clear() const {
    return scratch_bytes_ > 0 && bands_ > 0 && cols_ % group_cols_ != 0 ? shift_ * block_bytes() : 0;
  }

  [[nodiscard]] in_place_steps steps(std::uintptr_t scratch) const {
    in_place_steps tall = tall_steps(scratch);
    if (!wide_) return tall;
    in_place_steps wide{backwards(tall.after), tall.cycles, backwards(tall.before)};
    wide.cycles.rows = divisor<int>(tall.cycles.cols);
    wide.cycles.cols = tall.cycles.rows.value();
    return wide;
  }

private:
  static std::vector<in_place_copy> backwards(const std::vector<in_place_copy>& copies) {
    std::vector<in_place_copy> result;
    std::transform(copies.rbegin(), copies.rend(), std::back_inserter(result), std::mem_fn(&in_place_copy::reversed));
    return result;
  }

  [[nodiscard]] index_t block_bytes() const { return band_rows_ * group_cols_ * element_; }
  [[nodiscard]] index_t padding() const { return static_cast<index_t>(-matrix_ % sector_bytes); }

  /// Whether about this many bands and groups fit the budget.
  bool cut(index_t bands, index_t groups, index_t budget) {
    const index_t quantum =
        sector_bytes / smaller<index_t>(element_ & -element_, sector_bytes); // blocks are whole sectors
    band_rows_ = rows_ / bands;
    if (band_rows_ >= 8 * quantum) band_rows_ -= band_rows_ % quantum;
    if (band_rows_ == 0) return false;
    bands_ = rows_ / band_rows_;
    group_cols_ = ceil_div(cols_, groups);
    groups_ = ceil_div(cols_, group_cols_);

    // The shift keeps the last band clear of its own rows, and with it all others. It must also hold a group, unless
    // groups are single columns, which can move a few blocks at a time.
    const index_t band_bytes = band_rows_ * cols_ * element_;
    const index_t for_bands = bands_ * groups_ * block_bytes() - (bands_ - 1) * band_bytes;
    const index_t for_groups = group_cols_ > 1 ? bands_ * block_bytes() : 0;
    shift_ = ceil_div(larger(for_bands, for_groups) + padding(), block_bytes());
    scratch_bytes_ = shift_ * block_bytes() + (rows_ - bands_ * band_rows_) * cols_ * element_;
    return scratch_bytes_ <= budget;
  }

  /// Cuts the workspace into pieces of at most `most` blocks that cross neither a multiple of `period` nor the end of
  /// scratch, and lists the copy of each.
  template <class Copy>
  [[nodiscard]] std::vector<in_place_copy> copies(index_t period, index_t most, const Copy& copy) const {
    std::vector<in_place_copy> list;
    for (index_t first = 0; first < bands_ * groups_;) {
      const index_t count = std::min({period - first % period, most, first < shift_ ? shift_ - first : most});
      list.push_back(copy(first, count));
      first += count;
    }
    return list;
  }

  [[nodiscard]] in_place_steps tall_steps(std::uintptr_t scratch) const {
    const index_t e = element_;
    if (elements_are_blocks_) return {{}, block_cycles(scratch, matrix_, 0, e, rows_, cols_), {}};
    const index_t m = band_rows_;
    const index_t n = group_cols_;
    const index_t block = block_bytes();
    const block_cycles workspace(scratch, matrix_ + padding(), shift_, block, larger<index_t>(bands_, 1), groups_);

    const auto transposed = [&](index_t row, index_t rows, index_t col, index_t cols, std::uintptr_t to) {
      return in_place_copy{{matrix_ + (row * cols_ + col) * e, to},
                           {{1, {}}, {smaller(cols, cols_ - col), {e, rows * e}}, {rows, {cols_ * e, e}}}};
    };
    const auto interleaved = [&](std::uintptr_t from, index_t blocks, index_t row, index_t rows, index_t col,
                                 index_t cols) {
      return in_place_copy{
          {from, matrix_ + (col * rows_ + row) * e},
          {{smaller(cols, cols_ - col), {rows * e, rows_ * e}}, {blocks, {block, rows * e}}, {rows, {e, e}}}};
    };
    auto before = copies(groups_, groups_, [&](index_t first, index_t count) {
      return transposed(first / groups_ * m, m, first % groups_ * n, count * n, workspace.address(first));
    });
    const index_t most_blocks = n == 1 ? shift_ - ceil_div(padding(), block) : bands_;
    auto after = copies(bands_, most_blocks, [&](index_t first, index_t count) {
      return interleaved(workspace.address(first), count, first % bands_ * m, m, first / bands_ * n, n);
    });
    std::reverse(after.begin(), after.end());

    if (const index_t spare_rows = rows_ - bands_ * m; spare_rows > 0) {
      const std::uintptr_t spare = scratch + shift_ * block;
      before.insert(before.begin(), transposed(bands_ * m, spare_rows, 0, cols_, spare));
      after.push_back(interleaved(spare, 1, bands_ * m, spare_rows, 0, cols_));
    }
    return {std::move(before), workspace, std::move(after)};
  }

  std::uintptr_t matrix_;
  bool wide_;
  index_t rows_; ///< of the tall one of the matrix and its transpose
  index_t cols_;
  index_t element_;
  bool elements_are_blocks_ = false;
  index_t bands_ = 0;
  index_t band_rows_ = 1;
  index_t groups_ = 1;
  index_t group_cols_ = 1;
  index_t shift_ = 0; ///< blocks in scratch
  index_t scratch_bytes_ = 0;
};

/// The tiles on and above the diagonal of a square, each with its mirror image.
struct tile_pairs {
  struct pair {
    int row;
    int col;
  };

  explicit tile_pairs(int side) : side_(side), width_(side | 1) {}

  [[nodiscard]] __host__ __device__ int side() const { return side_; }

  /// A few of these numbers name no pair.
  [[nodiscard]] index_t count() const { return round_up(height(), band) * width_.value(); }

  /// Each short row of the triangle joins a long one, which makes a rectangle. That is numbered down bands of a few
  /// rows, so that tiles which share sectors move at about the same time, on both sides of the diagonal.
  [[nodiscard]] __host__ __device__ pair operator[](int i) const {
    const auto [bands, col] = width_.divide(i / band);
    const int row = bands * band + i % band;
    if (row >= height()) return {-1, -1};
    if (row + col < side_) return {row, row + col};
    const int folded = width_.value() == side_ ? side_ - row : side_ - 1 - row;
    return {folded, folded + row + col - side_};
  }

private:
  static constexpr int band = 8;

  [[nodiscard]] __host__ __device__ int height() const { return (side_ + 1) / 2; }

  int side_;
  divisor<int> width_;
};

} // namespace detail
GPUKIT_END_NAMESPACE
