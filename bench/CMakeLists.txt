set(BENCHMARK_ENABLE_TESTING OFF)
set(BENCHMARK_ENABLE_INSTALL OFF)
gpukit_require(benchmark 1.7 benchmark=1.9 https://github.com/google/benchmark v1.9.5)

add_library(gpukit_race STATIC support/race.cu)
target_link_libraries(gpukit_race PRIVATE gpukit_development benchmark::benchmark)

gpukit_add_programs(bench gpukit_race CUDA::cublas)
target_link_libraries(bench_sparse_product PRIVATE CUDA::cusparse)
