if(TARGET gpukit_nccl)
  add_test_programs(gpukit_nccl)
endif()
