if(TARGET gpukit_nccl)
  gpukit_add_programs(example gpukit_nccl)
endif()
