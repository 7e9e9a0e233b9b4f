// How a call that waits gets its result. The kernel posts it to pinned memory, where the host sees it a few
// microseconds before it could learn that the kernel has ended.
#pragma once

#include <gpukit/detail/device/vector.cuh>
#include <gpukit/detail/runtime/scratch.cuh>

#include <chrono>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Each word has 32 bits of the value and a mark. A word arrives whole, so no fence need come between the two.
template <class T>
struct posted {
  static constexpr int count = ceil_div(sizeof(T), 4);
  static constexpr std::uint64_t mark = std::uint64_t{1} << 32;

  std::uint64_t words[count];

  __device__ static posted from(const T& value) {
    unsigned bits[count]{};
    memcpy(bits, &value, sizeof(T));
    posted marked;
    for (int i = 0; i < count; ++i) marked.words[i] = mark | bits[i];
    return marked;
  }

  [[nodiscard]] bool has_arrived() const {
    bool all = true;
    for (const auto& word : words) all = all && __atomic_load_n(&word, __ATOMIC_ACQUIRE) >= mark;
    return all;
  }

  [[nodiscard]] T value() const {
    cuda::std::array<unsigned, count> bits;
    for (int i = 0; i < count; ++i) bits[i] = static_cast<unsigned>(words[i]);
    return from_bits<T>(bits);
  }
};

template <class T>
struct result_store<posted<T>> {
  __device__ void operator()(posted<T>* out, const posted<T>& result) const {
    for (int i = 0; i < result.count; ++i) static_cast<volatile std::uint64_t*>(out->words)[i] = result.words[i];
  }
};

template <class Reduction>
struct posting : Reduction {
  using result_type = posted<typename Reduction::result_type>;

  [[nodiscard]] __device__ result_type result(const typename Reduction::state& s) const {
    return result_type::from(Reduction::result(s));
  }
};

/// Calls launch(address), which has a kernel post a T once it has read all that it needs, and waits for the value.
template <class T, class Launch>
GPUKIT_HIDDEN T wait_for_value(cudaStream_t stream, Launch launch) {
  const slot_lease lease(&scratch_pool::current().borrow_pinned(sizeof(posted<T>)));
  auto* const mailed = ::new (lease->memory) posted<T>{};
  launch(mailed);

  // Some systems let the host touch no managed memory until CUDA has seen the kernel end.
  const bool may_watch = of_current_context<device_facts>().shares_managed_memory;
  using clock = std::chrono::steady_clock;
  const auto deadline = clock::now() + std::chrono::microseconds(tuning::watch_microseconds);
  while (may_watch && clock::now() < deadline) {
    if (mailed->has_arrived()) return mailed->value();
  }
  // The work is long, or has faulted.
  const outside_capture allowed;
  const unique_event done = make_event(cudaEventDisableTiming | (may_watch ? cudaEventBlockingSync : 0));
  check(cudaEventRecord(done.get(), stream));
  check(cudaEventSynchronize(done.get()));
  return mailed->value();
}

} // namespace detail
GPUKIT_END_NAMESPACE
