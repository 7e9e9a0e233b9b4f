// Questions about the current device and context, and about memory.
#pragma once

#include <gpukit/detail/runtime/error.cuh>

#include <cuda.h>

#include <list>
#include <mutex>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

inline int current_ordinal() {
  int device = 0;
  check(cudaGetDevice(&device));
  return device;
}

GPUKIT_RARE inline int device_attribute(cudaDeviceAttr attribute) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, current_ordinal()));
  return value;
}

inline cudaPointerAttributes pointer_attributes(std::uintptr_t address) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, reinterpret_cast<const void*>(address)));
  return attributes;
}

/// The runtime hands out the driver's functions, so users need not link the driver. This gives the form that one had in
/// CUDA 12.0, since later forms take other parameters.
GPUKIT_RARE inline void* find_in_driver(const char* name) {
  constexpr int version = 12000;
  void* found = nullptr;
#if CUDART_VERSION >= 13000
  check(cudaGetDriverEntryPointByVersion(name, &found, version, cudaEnableDefault));
#else // a program built with 12.9 may be loaded with libcudart 12.4, which takes no version
  check(cudaGetDriverEntryPoint("cuGetProcAddress", &found, cudaEnableDefault));
  const auto find = reinterpret_cast<decltype(&cuGetProcAddress)>(found);
  check(static_cast<cudaError_t>(find(name, &found, version, CU_GET_PROC_ADDRESS_DEFAULT, nullptr)));
#endif
  return found;
}

template <class Function>
class driver_function;

template <class... Parameters>
class driver_function<CUresult(Parameters...)> {
public:
  driver_function(const char* name) : address_(find_in_driver(name)) {}

  /// The error codes of the driver and the runtime agree.
  cudaError_t operator()(Parameters... arguments) const {
    return static_cast<cudaError_t>(reinterpret_cast<CUresult (*)(Parameters...)>(address_)(arguments...));
  }

private:
  void* address_;
};

/// What the runtime cannot do, and what every call does: the driver's forms are a fifth of a microsecond quicker.
struct GPUKIT_HIDDEN driver {
  driver_function<decltype(cuCtxGetId)> context_id{"cuCtxGetId"};
  driver_function<decltype(cuCtxGetCurrent)> get_context{"cuCtxGetCurrent"};
  driver_function<decltype(cuCtxSetCurrent)> set_context{"cuCtxSetCurrent"};
  driver_function<decltype(cuPointerGetAttribute)> pointer_attribute{"cuPointerGetAttribute"};
  driver_function<decltype(cuStreamIsCapturing)> capture_status{"cuStreamIsCapturing"};
  driver_function<decltype(cuStreamGetCtx)> stream_context{"cuStreamGetCtx"};
  driver_function<decltype(cuStreamGetId)> stream_id{"cuStreamGetId"};
  driver_function<decltype(cuLaunchKernelEx)> launch{"cuLaunchKernelEx"};

  GPUKIT_RARE driver() = default;

  static const driver& get() {
    static const driver functions;
    return functions;
  }
};

/// Differs for each context, and after each reset.
GPUKIT_HIDDEN inline unsigned long long context_id() {
  unsigned long long id = 0;
  if (driver::get().context_id(nullptr, &id) == cudaSuccess) return id;
  check(cudaSetDevice(current_ordinal())); // a new thread, or a reset device, has no context yet
  check(driver::get().context_id(nullptr, &id));
  return id;
}

/// A T for each context, which is made at first use. None is ever destroyed, since CUDA may be gone by then.
template <class T>
GPUKIT_HIDDEN GPUKIT_RARE T& of_context(unsigned long long id) {
  static auto* const mutex = new std::mutex;
  static auto* const all = new std::list<std::pair<unsigned long long, T>>; // <map> would slow every caller's build
  const std::scoped_lock lock(*mutex);
  for (auto& [context, value] : *all) {
    if (context == id) return value;
  }
  all->emplace_back().first = id;
  return all->back().second;
}

template <class T>
GPUKIT_HIDDEN T& of_current_context() {
  thread_local unsigned long long latest_id = 0;
  thread_local T* latest = nullptr;
  if (const auto id = context_id(); latest == nullptr || id != latest_id) {
    latest = &of_context<T>(id);
    latest_id = id;
  }
  return *latest;
}

/// What calls would otherwise ask about the device each time.
struct GPUKIT_HIDDEN device_facts {
  int ordinal = current_ordinal();
  int most_block_shared_bytes = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  bool shares_managed_memory = device_attribute(cudaDevAttrConcurrentManagedAccess) != 0; ///< with the host, at once
};

/// The context that is current where this is made, which need not be its device's primary one.
class GPUKIT_HIDDEN saved_context {
public:
  saved_context() {
    context_id();
    check(driver_->get_context(&context_));
  }

  [[nodiscard]] cudaError_t make_current() const noexcept { return driver_->set_context(context_); }

private:
  const driver* driver_ = &driver::get();
  CUcontext context_ = nullptr;
};

/// Holds for device, managed, pinned and peer memory, and for any host memory where the system lets the GPU use it.
GPUKIT_HIDDEN inline bool is_reachable(std::uintptr_t address) {
  CUdeviceptr on_device = 0;
  if (driver::get().pointer_attribute(&on_device, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address) == cudaSuccess &&
      on_device == address) {
    return true;
  }
  context_id(); // the thread may have had none
  return reinterpret_cast<std::uintptr_t>(pointer_attributes(address).devicePointer) == address;
}

/// Differs for each allocation and each cudaHostRegister. Precondition: CUDA knows the address.
GPUKIT_HIDDEN inline unsigned long long allocation_id(std::uintptr_t address) {
  unsigned long long id = 0;
  check(driver::get().pointer_attribute(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, address));
  return id;
}

} // namespace detail
GPUKIT_END_NAMESPACE
