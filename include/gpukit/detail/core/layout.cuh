// The layout of the views that gpukit makes.
#pragma once

#include <gpukit/detail/core/config.cuh>

#include <cuda/std/array>
#include <cuda/std/mdspan>

namespace gpukit {

/// An mdspan layout with any strides. cuda::std::layout_stride asks that they be positive and nest.
struct layout_any_stride {
  template <class Extents>
  class mapping {
  public:
    using extents_type = Extents;
    using index_type = typename Extents::index_type;
    using size_type = typename Extents::size_type;
    using rank_type = typename Extents::rank_type;
    using layout_type = layout_any_stride;
    using strides_type = cuda::std::array<index_type, Extents::rank()>;

    mapping() = default;
    __host__ __device__ constexpr mapping(const Extents& extents, const strides_type& strides)
        : extents_(extents), strides_(strides) {}

    /// Lets such a view go where one with layout_stride is asked for, whose conditions then apply.
    template <class Other>
    __host__ __device__ constexpr operator cuda::std::layout_stride::mapping<Other>() const {
      return {Other(extents_), strides_};
    }

    [[nodiscard]] __host__ __device__ constexpr const Extents& extents() const { return extents_; }
    [[nodiscard]] __host__ __device__ constexpr strides_type strides() const { return strides_; }
    [[nodiscard]] __host__ __device__ constexpr index_type stride(rank_type axis) const { return strides_[axis]; }

    template <class... Indices>
    __host__ __device__ constexpr index_type operator()(Indices... indices) const {
      index_type offset = 0;
      [[maybe_unused]] rank_type axis = 0;
      ((offset += static_cast<index_type>(indices) * strides_[axis++]), ...);
      return offset;
    }

    [[nodiscard]] __host__ __device__ constexpr index_type required_span_size() const {
      index_type size = 1;
      for (rank_type axis = 0; axis != Extents::rank(); ++axis) {
        if (extents_.extent(axis) == 0) return 0;
        if (strides_[axis] > 0) size += (extents_.extent(axis) - 1) * strides_[axis];
      }
      return size;
    }

    // A layout may answer no wherever the answer is hard to find.
    __host__ __device__ static constexpr bool is_always_unique() { return false; }
    __host__ __device__ static constexpr bool is_always_exhaustive() { return false; }
    __host__ __device__ static constexpr bool is_always_strided() { return true; }
    __host__ __device__ static constexpr bool is_unique() { return false; }
    __host__ __device__ static constexpr bool is_exhaustive() { return false; }
    __host__ __device__ static constexpr bool is_strided() { return true; }

    __host__ __device__ constexpr bool operator==(const mapping& other) const {
      return extents_ == other.extents_ && strides_ == other.strides_;
    }

  private:
    Extents extents_{};
    strides_type strides_{};
  };
};

} // namespace gpukit
