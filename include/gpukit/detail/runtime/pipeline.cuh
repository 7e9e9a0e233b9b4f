// Moves host arrays through the GPU in chunks. Each worker takes a chunk all the way, on a stream of its own:
//
//     copy to pinned memory -> upload -> kernel -> download -> copy from pinned memory
//
// With several workers at different steps, the CPU, both directions of the link and the GPU are all busy. Workers
// get threads only if there is something to copy, and more than one of them to copy it.
#pragma once

#include <gpukit/detail/runtime/buffers.cuh>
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

/// Memory that goes straight back to CUDA, unlike the pool's.
inline buffer allocate_on_device(index_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  return {static_cast<char*>(memory), cudaFree};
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
inline buffer upload(const char* from, index_t bytes) {
  const std::vector<char> pageable(from, from + bytes);
  buffer copy = allocate_on_device(bytes);
  check(cudaMemcpyAsync(copy.get(), pageable.data(), bytes, cudaMemcpyHostToDevice, cudaStreamLegacy));
  check(cudaStreamSynchronize(cudaStreamLegacy));
  return copy;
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
  using launcher = std::function<void(const chunk&)>;
  using progress = std::function<void(index_t done, index_t total)>;

  /// Takes at most `budget` bytes of the GPU, of which the caller has used `reserved`.
  pipeline(const char* function, std::vector<host_array> arrays, index_t size, index_t spare_bytes, index_t budget,
           index_t reserved)
      : arrays_(std::move(arrays)), size_(size), spare_bytes_(round_up(spare_bytes, granule)) {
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
    const index_t all_bytes = static_cast<index_t>(workers_.size()) * worker_bytes();
    const bool is_kept = ceil_power_of_two(all_bytes) <= smaller(tuning::kept_stream_bytes, budget - reserved);
    memory_ = is_kept ? buffer_pool::current().borrow(all_bytes) : allocate_on_device(all_bytes);
  }

  [[nodiscard]] index_t chunk_size() const { return chunk_size_; }
  [[nodiscard]] index_t chunks() const { return ceil_div(size_, chunk_size_); }

  /// An idle one. Precondition: a run has ended.
  [[nodiscard]] cudaStream_t any_stream() const { return workers_[0].stream.get(); }

  /// Has workers call launch(chunk) for the chunks [first, last), and reports progress on the calling thread.
  void run(index_t first, index_t last, const launcher& launch, const progress& report) {
    if (pageable_bytes_ > 0 && workers_.size() > 1) {
      run_in_threads(first, last, launch, report);
      return;
    }
    const auto workers = static_cast<index_t>(workers_.size());
    for (index_t next = first; next < last + workers; ++next) {
      if (const index_t oldest = next - workers; oldest >= first) {
        done_ += finish(next % workers, oldest);
        if (report) report(done_, size_);
      }
      if (next < last) start(next % workers, next, launch);
    }
  }

private:
  static constexpr index_t granule = 256; // elements in a chunk come in these, so that every buffer is aligned

  struct worker {
    slot_lease bounce_buffer;
    buffer_pool::stream_lease stream;
  };

  [[nodiscard]] index_t worker_bytes() const { return chunk_size_ * element_bytes_ + spare_bytes_; }

  void run_in_threads(index_t first, index_t last, const launcher& launch, const progress& report) {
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

  template <class Change>
  void update(Change change) {
    const std::scoped_lock lock(mutex_);
    change();
    changed_.notify_one();
  }

  void work(std::size_t i, const launcher& launch) {
    try {
      check(context_.make_current());
      const outside_capture allowed;
      set_up(i);
      for (index_t number = 0, finished = 0;; finished = finish(i, number)) {
        update([&] {
          done_ += finished;
          number = next_++;
        });
        if (number >= last_) break;
        start(i, number, launch);
      }
    } catch (...) {
      update([&] {
        next_ = last_;
        --busy_;
      });
      throw;
    }
    update([&] { --busy_; });
  }

  void set_up(std::size_t i) {
    worker& w = workers_[i];
    if (w.stream) return;
    w.stream = buffer_pool::current().borrow_stream();
    if (spare_bytes_ > 0) clear(chunk_of(i, 0).spare, spare_bytes_, w.stream.get());
    // Pinning memory takes longer than uploading it twenty times, so the pool keeps it for the next call.
    if (pageable_bytes_ > 0)
      w.bounce_buffer.reset(&scratch_pool::current().borrow_pinned(chunk_size_ * pageable_bytes_));
  }

  [[nodiscard]] chunk chunk_of(std::size_t i, index_t number) const {
    char* const buffers = memory_.get() + i * worker_bytes();
    const index_t first = number * chunk_size_;
    return {number,
            first,
            smaller(chunk_size_, size_ - first),
            buffers,
            buffers + chunk_size_ * element_bytes_,
            workers_[i].stream.get()};
  }

  /// Calls move(in the array, in pinned memory, on the device, bytes) for a chunk of the inputs or of the outputs.
  template <class Move>
  void for_each_array(std::size_t i, const chunk& c, bool outputs, Move move) const {
    char* bounce = pageable_bytes_ > 0 ? static_cast<char*>(workers_[i].bounce_buffer->memory) : nullptr;
    char* on_device = c.buffers;
    for (const host_array& array : arrays_) {
      char* own = array.data + c.first * array.element_bytes;
      if (array.is_output == outputs)
        move(own, array.is_pinned ? own : bounce, on_device, c.size * array.element_bytes);
      bounce += array.is_pinned ? 0 : chunk_size_ * array.element_bytes;
      on_device += chunk_size_ * array.element_bytes;
    }
  }

  /// Has worker i queue a chunk's upload, kernel and download.
  void start(std::size_t i, index_t number, const launcher& launch) {
    set_up(i);
    const chunk c = chunk_of(i, number);
    for_each_array(i, c, false, [&](char* own, char* pinned, char* on_device, index_t bytes) {
      if (pinned != own) std::memcpy(pinned, own, bytes);
      check(cudaMemcpyAsync(on_device, pinned, bytes, cudaMemcpyHostToDevice, c.stream));
    });
    launch(c);
    for_each_array(i, c, true, [&](char*, char* pinned, char* on_device, index_t bytes) {
      check(cudaMemcpyAsync(pinned, on_device, bytes, cudaMemcpyDeviceToHost, c.stream));
    });
  }

  /// Waits for the chunk, and gives its size.
  [[nodiscard]] index_t finish(std::size_t i, index_t number) const {
    const chunk c = chunk_of(i, number);
    check(cudaStreamSynchronize(c.stream));
    for_each_array(i, c, true, [&](char* own, char* pinned, char*, index_t bytes) {
      if (pinned != own) std::memcpy(own, pinned, bytes);
    });
    return c.size;
  }

  saved_context context_;
  std::vector<host_array> arrays_;
  index_t size_;
  index_t spare_bytes_;
  index_t element_bytes_ = 0;  // of all arrays together
  index_t pageable_bytes_ = 0; // of those that are not pinned
  index_t chunk_size_;
  buffer memory_;
  std::vector<worker> workers_; // destroyed before the memory, since that waits for their streams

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
