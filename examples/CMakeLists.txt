set(CMAKE_CUDA_STANDARD 17)
gpukit_add_programs(example)
target_link_libraries(example_tour PRIVATE CUDA::cublas)
add_subdirectory(nccl)
