// What tests need to use the GPU: the skip, and buffers with guard bytes on both sides.
#pragma once

#include <gpukit/runtime.cuh>
#include <gpukit/view.cuh>

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace test {

/// The first line of every test that is tagged [gpu]. Those that also carry [heavy] are too slow for sanitizers.
inline void require_gpu() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return;
  const char* required = std::getenv("GPUKIT_REQUIRE_GPU");
  if (required != nullptr && std::strcmp(required, "1") == 0) FAIL("no GPU: " << cudaGetErrorName(status));
  SKIP("no GPU: " << cudaGetErrorName(status));
}

/// For the tests of huge arrays.
inline void require_gpu_memory(std::int64_t bytes) {
  require_gpu();
  if (gpukit::current_device().memory_bytes < static_cast<std::size_t>(bytes)) SKIP("this GPU is too small");
}

inline bool is_sanitized() { return std::getenv("GPUKIT_SAMPLE_CASES") != nullptr; }

/// Sanitizers are slow, so under them long loops of cases take every seventh.
inline bool skips_this_case() {
  static int count = 0;
  return is_sanitized() && count++ % 7 != 0;
}

/// Device memory that starts as guard bytes throughout, so unwritten outputs show as well as stray writes. Guards would
/// hide a stray read from the sanitizers. Under them, the allocation ends with the array and what is before it is never
/// written.
class guarded_bytes {
public:
  static constexpr unsigned char guard = 0xA5;

  guarded_bytes(std::int64_t bytes, std::int64_t offset, bool may_stay_unwritten = false)
      : back_(is_sanitized() ? 0 : 256), front_(back_ + offset), bytes_(bytes) {
    void* memory = nullptr;
    gpukit::check(cudaMalloc(&memory, std::max<std::int64_t>(front_ + bytes + back_, 1)));
    memory_.reset(static_cast<unsigned char*>(memory));
    if (!is_sanitized()) {
      gpukit::check(cudaMemset(memory, guard, front_ + bytes + back_));
    } else if (!may_stay_unwritten) {
      gpukit::check(cudaMemset(start(), guard, bytes));
    }
    gpukit::check(cudaStreamSynchronize(nullptr)); // tests go on to use streams that do not wait for this one
  }

  /// Waits for the whole device.
  [[nodiscard]] bool guards_intact() const {
    if (is_sanitized()) return true;
    std::vector<unsigned char> seen(front_ + back_);
    download(seen.data(), -front_, front_);
    download(seen.data() + front_, bytes_, back_);
    return std::all_of(seen.begin(), seen.end(), [](unsigned char byte) { return byte == guard; });
  }

protected:
  [[nodiscard]] void* start() const { return memory_.get() + front_; }

  void upload(const void* from) const {
    gpukit::check(cudaMemcpy(start(), from, bytes_, cudaMemcpyDefault));
    gpukit::check(cudaStreamSynchronize(nullptr));
  }

  void download(void* to, std::int64_t from, std::int64_t bytes) const {
    gpukit::check(cudaDeviceSynchronize());
    gpukit::check(cudaMemcpy(to, memory_.get() + front_ + from, bytes, cudaMemcpyDefault));
  }

private:
  std::int64_t back_;
  std::int64_t front_;
  std::int64_t bytes_;
  std::unique_ptr<unsigned char, gpukit::detail::destroy_with<cudaFree>> memory_;
};

/// A vector that has data() for bool too.
template <class T>
class host_array {
public:
  explicit host_array(std::int64_t size) : items_(size) {}
  host_array(std::initializer_list<T> values) : items_(values.size()) {
    std::copy(values.begin(), values.end(), begin());
  }

  [[nodiscard]] std::int64_t size() const { return static_cast<std::int64_t>(items_.size()); }
  T* data() { return reinterpret_cast<T*>(items_.data()); }
  [[nodiscard]] const T* data() const { return reinterpret_cast<const T*>(items_.data()); }
  T& operator[](std::int64_t i) { return data()[i]; }
  const T& operator[](std::int64_t i) const { return data()[i]; }
  T* begin() { return data(); }
  T* end() { return data() + size(); }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] const T* end() const { return data() + size(); }

  /// Bit for bit.
  bool operator==(const host_array& other) const {
    return size() == other.size() &&
           (size() == 0 || std::memcmp(items_.data(), other.items_.data(), size() * sizeof(T)) == 0);
  }

private:
  struct item {
    alignas(T) unsigned char bytes[sizeof(T)];
  };
  std::vector<item> items_;
};

/// A contiguous container on the GPU that starts `offset` elements past a 256-byte boundary.
template <class T>
class device_array : public guarded_bytes {
public:
  explicit device_array(std::int64_t size, int offset = 0)
      : guarded_bytes(size * sizeof(T), offset * sizeof(T)), size_(size) {}

  explicit device_array(const host_array<T>& values, int offset = 0) : device_array(values.size(), offset) {
    upload(values.data());
  }

  [[nodiscard]] T* data() const { return static_cast<T*>(start()); }
  [[nodiscard]] std::int64_t size() const { return size_; }

  /// These wait for the whole device.
  [[nodiscard]] host_array<T> to_host(std::int64_t first, std::int64_t count) const {
    host_array<T> values(count);
    download(values.data(), first * sizeof(T), count * sizeof(T));
    return values;
  }
  [[nodiscard]] host_array<T> to_host() const { return to_host(0, size_); }
  [[nodiscard]] T at(std::int64_t i) const { return to_host(i, 1)[0]; }

private:
  std::int64_t size_;
};

template <class T>
device_array<T> on_device(std::initializer_list<T> values) {
  return device_array<T>(host_array<T>(values));
}

/// The graph that `work(stream)` leaves on a capturing stream.
class graph {
public:
  template <class Work>
  explicit graph(Work work) {
    gpukit::check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeGlobal));
    work(stream());
    cudaGraph_t captured{};
    gpukit::check(cudaStreamEndCapture(stream(), &captured));
    graph_.reset(captured);
    cudaGraphExec_t ready{};
    gpukit::check(cudaGraphInstantiate(&ready, captured));
    ready_.reset(ready);
  }

  [[nodiscard]] cudaGraph_t get() const { return graph_.get(); }
  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }
  void replay() const { gpukit::check(cudaGraphLaunch(ready_.get(), stream())); }

  [[nodiscard]] std::size_t nodes() const {
    std::size_t count = 0;
    gpukit::check(cudaGraphGetNodes(graph_.get(), nullptr, &count));
    return count;
  }

private:
  gpukit::detail::unique_stream stream_ = gpukit::detail::make_stream();
  std::unique_ptr<CUgraph_st, gpukit::detail::destroy_with<cudaGraphDestroy>> graph_;
  std::unique_ptr<CUgraphExec_st, gpukit::detail::destroy_with<cudaGraphExecDestroy>> ready_;
};

inline std::int64_t free_gpu_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  gpukit::check(cudaMemGetInfo(&free, &total));
  return static_cast<std::int64_t>(free);
}

} // namespace test
