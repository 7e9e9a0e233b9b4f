set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}) # where run looks, also for those of nccl
gpukit_add_programs(example)
target_link_libraries(example_tour PRIVATE CUDA::cublas)
add_subdirectory(nccl)
