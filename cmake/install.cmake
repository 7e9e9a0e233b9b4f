include(CMakePackageConfigHelpers)

set(package_dir share/cmake/gpukit)
write_basic_package_version_file(gpukitConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)

install(DIRECTORY include/gpukit DESTINATION include)
install(FILES LICENSE DESTINATION share/doc/gpukit)
install(TARGETS gpukit EXPORT gpukit)
# An export file includes every file that starts with its own name and a dash, as gpukit-config-version.cmake would.
install(EXPORT gpukit NAMESPACE gpukit:: FILE gpukitConfig.cmake DESTINATION ${package_dir})
install(FILES ${PROJECT_BINARY_DIR}/gpukitConfigVersion.cmake DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME gpukit-${PROJECT_VERSION})
  include(CPack)
endif()
