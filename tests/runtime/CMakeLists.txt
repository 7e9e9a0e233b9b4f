add_test_programs()
add_variant(streamed_other_flags streamed.cu ${other_flags})
add_variant(no_early_launch chains.cu -DGPUKIT_NO_EARLY_LAUNCH)

add_variant(sm_75 chains.cu)
set_target_properties(test_sm_75 PROPERTIES CUDA_ARCHITECTURES 75-virtual)

if(EXISTS ${CUDAToolkit_BIN_DIR}/../nvvm/lib64)
  add_variant(lto chains.cu -gencode=arch=compute_75,code=lto_75)
  set_target_properties(test_lto PROPERTIES CUDA_ARCHITECTURES OFF CUDA_SEPARABLE_COMPILATION ON)
  string(REGEX REPLACE "^([0-9]+).*" "sm_\\1" lto_target "${CMAKE_CUDA_ARCHITECTURES}")
  target_link_options(test_lto PRIVATE "$<DEVICE_LINK:-dlto;-arch=${lto_target}>")
else()
  message(WARNING "This toolkit has no nvvm/lib64, so link-time optimisation is not tested")
endif()

add_executable(without_exceptions no_exceptions/aborts.cu)
target_link_libraries(without_exceptions PRIVATE gpukit_development)
target_compile_options(without_exceptions PRIVATE -Xcompiler=-fno-exceptions)
add_test(NAME "without exceptions, an error prints its message and aborts" COMMAND without_exceptions)
set_tests_properties("without exceptions, an error prints its message and aborts"
                     PROPERTIES PASS_REGULAR_EXPRESSION cudaErrorInvalidValue FAIL_REGULAR_EXPRESSION "went on")
