gpukit_add_programs(example)
target_link_libraries(example_tour PRIVATE CUDA::cublas)
add_subdirectory(nccl)
