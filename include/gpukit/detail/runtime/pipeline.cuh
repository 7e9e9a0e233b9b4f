// Moves host arrays through the GPU in chunks. Each worker thread takes a chunk all the way, on a stream of its own:
//
//     copy to pinned memory -> upload -> kernel -> download -> copy from pinned memory
//
// With several workers at different steps, the CPU, both directions of the link and the GPU are all busy.
#pragma once

#include <gpukit/detail/runtime/checked_call.cuh>
#include <gpukit/detail/runtime/scratch.cuh>

#include <condition_variable>
#include <cstring>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

using device_memory = std::unique_ptr<char, destroy_with<cudaFree>>;

inline device_memory allocate_on_device(index_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  return device_memory(static_cast<char*>(memory));
}

struct host_array {
  char* data;
  int element_bytes;
  bool is_output;
  bool is_pinned;
};

/// Precondition: the array is not empty.
inline host_array check_host_array(const char* function, const named_array& named) {
  const array_info& array = named.array;
  if (!array.is_contiguous()) reject(function, named.label() + " is not contiguous: " + strides_text(array));
  const cudaMemoryType first = pointer_attributes(array.address).type;
  if (first == cudaMemoryTypeDevice) {
    reject(function,
           named.label() + " is at " + address_text(array.address) + ", which is device memory, not a host array");
  }
  // A copy cannot cross from one pinned range into another, even an adjacent one.
  const std::uintptr_t last = array.address + array.span_bytes() - 1;
  const bool is_pinned = first == cudaMemoryTypeHost && pointer_attributes(last).type == cudaMemoryTypeHost &&
                         allocation_id(array.address) == allocation_id(last);
  return {reinterpret_cast<char*>(array.address), array.element_bytes, named.use != role::input, is_pinned};
}

/// Threads read the host arrays, so no stream can order them after the caller's work: the host itself must wait.
inline void wait_for_default_streams(const char* function) {
  check_may_wait(function, cudaStreamLegacy); // which also fails while the thread's own default stream is captured
  const outside_capture allowed;
  for (cudaStream_t stream : {cudaStreamLegacy, cudaStreamPerThread}) check(cudaStreamSynchronize(stream));
}

/// Copies host memory of any kind to the GPU, and waits.
inline void upload(void* to, const void* from, index_t bytes) {
  const std::vector<char> pageable(static_cast<const char*>(from), static_cast<const char*>(from) + bytes);
  check(cudaMemcpyAsync(to, pageable.data(), bytes, cudaMemcpyHostToDevice, cudaStreamLegacy));
  check(cudaStreamSynchronize(cudaStreamLegacy));
}

class GPUKIT_HIDDEN pipeline {
public:
  struct chunk {
    index_t number;
    index_t first; ///< element
    index_t size;
    char* buffers; ///< on the device: chunk_size() elements of each array in turn
    char* spare;   ///< on the device: the worker's own bytes, zero at first
    cudaStream_t stream;
  };
  using progress = std::function<void(index_t done, index_t total)>;

  /// Takes at most `budget` bytes of the GPU, of which the caller has used `reserved`.
  pipeline(const char* function, std::vector<host_array> arrays, index_t size, index_t spare_bytes, index_t budget,
           index_t reserved)
      : arrays_(std::move(arrays)), size_(size), spare_bytes_(ceil_div(spare_bytes, granule) * granule) {
    for (const host_array& array : arrays_) {
      element_bytes_ += array.element_bytes;
      pageable_bytes_ += array.is_pinned ? 0 : array.element_bytes;
    }
    const index_t largest = pageable_bytes_ > 0 ? tuning::pageable_chunk_bytes : tuning::pinned_chunk_bytes;
    const index_t wanted_bytes =
        smaller(larger(size * element_bytes_ / tuning::wanted_chunks, largest / tuning::most_chunk_shrinkage), largest);
    const index_t wanted_workers = pageable_bytes_ > 0 ? tuning::pageable_workers : tuning::pinned_workers;
    const index_t least = spare_bytes_ + granule * element_bytes_;
    if (budget - reserved < least) {
      reject(function, "device_bytes is " + std::to_string(budget) + ", but this call needs at least " +
                           std::to_string(reserved + least));
    }
    const index_t affordable = larger<index_t>(smaller(wanted_workers, (budget - reserved) / (2 * least)), 1);
    const index_t bytes = smaller(wanted_bytes, (budget - reserved) / affordable - spare_bytes_);
    chunk_size_ =
        smaller(larger<index_t>(bytes / larger<index_t>(element_bytes_, 1) / granule, 1), ceil_div(size, granule)) *
        granule;
    const index_t cores = larger(std::thread::hardware_concurrency(), unsigned{tuning::pinned_workers});
    workers_.resize(smaller(smaller(affordable, cores), chunks()));
    memory_ = allocate_on_device(static_cast<index_t>(workers_.size()) * worker_bytes());
  }

  [[nodiscard]] index_t chunk_size() const { return chunk_size_; }
  [[nodiscard]] index_t chunks() const { return ceil_div(size_, chunk_size_); }

  /// Has workers call launch(chunk) for the chunks [first, last), and reports progress on the calling thread.
  void run(index_t first, index_t last, const std::function<void(const chunk&)>& launch, const progress& report) {
    next_ = first;
    last_ = last;
    busy_ = workers_.size();
    std::vector<std::future<void>> threads; // their destructors join
    try {
      for (std::size_t i = 0; i < workers_.size(); ++i) {
        threads.push_back(std::async(std::launch::async, [&, i] { work(i, launch); }));
      }
      std::unique_lock lock(mutex_);
      while (busy_ > 0 || reported_ < done_) {
        changed_.wait(lock, [&] { return busy_ == 0 || reported_ < done_; });
        if (std::exchange(reported_, done_) == done_ || !report) continue;
        lock.unlock();
        report(reported_, size_);
        lock.lock();
      }
    } catch (...) {
      update([&] { next_ = last_; });
      throw;
    }
    for (auto& thread : threads) thread.get();
  }

private:
  static constexpr index_t granule = 256; // elements in a chunk come in these, so that every buffer is aligned

  struct worker {
    slot_lease bounce_buffer;
    unique_stream stream;
  };

  [[nodiscard]] index_t worker_bytes() const { return chunk_size_ * element_bytes_ + spare_bytes_; }

  template <class Change>
  void update(Change change) {
    const std::scoped_lock lock(mutex_);
    change();
    changed_.notify_one();
  }

  void work(std::size_t i, const std::function<void(const chunk&)>& launch) {
    try {
      check(context_.make_current());
      const outside_capture allowed;
      chunk c{0, 0, 0, memory_.get() + i * worker_bytes(), nullptr, nullptr};
      c.spare = c.buffers + chunk_size_ * element_bytes_;
      if (!workers_[i].stream) set_up(workers_[i], c.spare);
      c.stream = workers_[i].stream.get();
      while (true) {
        update([&] {
          done_ += c.size;
          c.number = next_++;
        });
        if (c.number >= last_) break;
        c.first = c.number * chunk_size_;
        c.size = smaller(chunk_size_, size_ - c.first);
        pass_through(c, pageable_bytes_ > 0 ? static_cast<char*>(workers_[i].bounce_buffer->memory) : nullptr, launch);
      }
    } catch (...) {
      update([&] {
        next_ = last_;
        --busy_;
      });
      if (workers_[i].stream)
        cudaStreamSynchronize(workers_[i].stream.get()); // nothing may touch the caller's arrays later
      throw;
    }
    update([&] { --busy_; });
  }

  void set_up(worker& w, char* spare) const {
    w.stream = make_stream();
    clear(spare, spare_bytes_, w.stream.get());
    // Pinning memory takes longer than uploading it twenty times, so the pool keeps it for the next call.
    if (pageable_bytes_ > 0)
      w.bounce_buffer.reset(&scratch_pool::current().borrow_pinned(chunk_size_ * pageable_bytes_));
  }

  void pass_through(const chunk& c, char* bounce_buffer, const std::function<void(const chunk&)>& launch) const {
    // Calls move(in the array, in pinned memory, on the device, bytes) for the inputs or for the output.
    const auto each = [&](bool outputs, auto move) {
      char* bounce = bounce_buffer;
      char* buffer = c.buffers;
      for (const host_array& array : arrays_) {
        char* own = array.data + c.first * array.element_bytes;
        if (array.is_output == outputs) move(own, array.is_pinned ? own : bounce, buffer, c.size * array.element_bytes);
        bounce += array.is_pinned ? 0 : chunk_size_ * array.element_bytes;
        buffer += chunk_size_ * array.element_bytes;
      }
    };
    each(false, [&](char* own, char* pinned, char* buffer, index_t bytes) {
      if (pinned != own) std::memcpy(pinned, own, bytes);
      check(cudaMemcpyAsync(buffer, pinned, bytes, cudaMemcpyHostToDevice, c.stream));
    });
    launch(c);
    each(true, [&](char*, char* pinned, char* buffer, index_t bytes) {
      check(cudaMemcpyAsync(pinned, buffer, bytes, cudaMemcpyDeviceToHost, c.stream));
    });
    check(cudaStreamSynchronize(c.stream));
    each(true, [&](char* own, char* pinned, char*, index_t bytes) {
      if (pinned != own) std::memcpy(own, pinned, bytes);
    });
  }

  saved_context context_;
  std::vector<host_array> arrays_;
  index_t size_;
  index_t spare_bytes_;
  index_t element_bytes_ = 0;  // of all arrays together
  index_t pageable_bytes_ = 0; // of those that are not pinned
  index_t chunk_size_;
  device_memory memory_;
  std::vector<worker> workers_;

  std::mutex mutex_;
  std::condition_variable changed_;
  index_t next_ = 0;
  index_t last_ = 0;
  index_t done_ = 0;
  index_t reported_ = 0;
  std::size_t busy_ = 0;
};

} // namespace detail
GPUKIT_END_NAMESPACE
