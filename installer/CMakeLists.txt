# The archive of the command line: it runs from wherever it is unpacked, on any Linux at least as new as this one.

if(NOT HAS_COOPERATIVE_MATRIX)
    install(CODE [[message(FATAL_ERROR "A package needs every kernel, and this build lacks those for cooperative matrices")]])
endif()

# An RPATH, unlike a RUNPATH, also serves the libraries' own needs, and the opening of the Vulkan loader.
# The build has it too, since CMake would pad its own with empty entries, which stand for the working folder.
set_target_properties(parrotlet-cli PROPERTIES INSTALL_RPATH "$ORIGIN/../lib" BUILD_WITH_INSTALL_RPATH ON)
target_link_options(parrotlet-cli PRIVATE LINKER:--disable-new-dtags)

# A GPU's driver is loaded into the process, and may need newer C and C++ runtimes than ours. Those stay the system's.
install(TARGETS parrotlet-cli
    RUNTIME_DEPENDENCIES PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so"
    RUNTIME DESTINATION bin
    LIBRARY DESTINATION lib)
find_library(VULKAN_LOADER libvulkan.so.1)
if(VULKAN_LOADER)
    file(REAL_PATH ${VULKAN_LOADER} loader)
    install(FILES ${loader} DESTINATION lib RENAME libvulkan.so.1)
endif()
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/docs/command-line.md DESTINATION .)

set(CPACK_GENERATOR TXZ)
set(CPACK_PACKAGE_FILE_NAME parrotlet-cli-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_THREADS 0)
include(CPack)
