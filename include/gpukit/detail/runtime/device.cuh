// Questions about the current device and context, and about memory.
#pragma once

#include <gpukit/detail/runtime/error.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

inline int current_ordinal() {
  int device = 0;
  check(cudaGetDevice(&device));
  return device;
}

inline int device_attribute(cudaDeviceAttr attribute) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, current_ordinal()));
  return value;
}

inline cudaPointerAttributes pointer_attributes(std::uintptr_t address) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, reinterpret_cast<const void*>(address)));
  return attributes;
}

/// The runtime hands out the driver's functions, so users need not link the driver. The error codes of the two agree.
template <class... Parameters>
auto driver_function(const char* name) {
  void* function = nullptr;
#if CUDART_VERSION >= 13000
  check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault));
#else // a program built with 12.9 may be loaded with libcudart 12.4, which has only this
  check(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault));
#endif
  return reinterpret_cast<cudaError_t (*)(Parameters...)>(function);
}

/// Differs for each context, and after each reset.
GPUKIT_HIDDEN inline unsigned long long context_id() {
  static const auto get_id = driver_function<void*, unsigned long long*>("cuCtxGetId");
  unsigned long long id = 0;
  if (get_id(nullptr, &id) == cudaSuccess) return id;
  check(cudaSetDevice(current_ordinal())); // a new thread, or a reset device, has no context yet
  check(get_id(nullptr, &id));
  return id;
}

/// The context that is current where this is made, which need not be its device's primary one.
class GPUKIT_HIDDEN saved_context {
public:
  saved_context() {
    static const auto get_current = driver_function<void**>("cuCtxGetCurrent");
    static const auto set_current = driver_function<void*>("cuCtxSetCurrent");
    set_current_ = set_current;
    context_id();
    check(get_current(&context_));
  }

  [[nodiscard]] cudaError_t make_current() const noexcept { return set_current_(context_); }

private:
  cudaError_t (*set_current_)(void*) = nullptr;
  void* context_ = nullptr;
};

/// Differs for each allocation and each cudaHostRegister. Precondition: CUDA knows the address.
GPUKIT_HIDDEN inline unsigned long long allocation_id(std::uintptr_t address) {
  static const auto get_attribute = driver_function<void*, int, std::uintptr_t>("cuPointerGetAttribute");
  constexpr int buffer_id = 7; // CU_POINTER_ATTRIBUTE_BUFFER_ID
  unsigned long long id = 0;
  check(get_attribute(&id, buffer_id, address));
  return id;
}

} // namespace detail
GPUKIT_END_NAMESPACE
