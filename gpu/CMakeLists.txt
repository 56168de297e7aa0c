find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(dnnl REQUIRED)
pkg_check_modules(HIGHWAY REQUIRED IMPORTED_TARGET libhwy)
find_path(VULKAN_HEADERS vulkan/vulkan_raii.hpp HINTS $ENV{VULKAN_SDK}/include REQUIRED)

include(${PROJECT_SOURCE_DIR}/cmake/Shaders.cmake)
embed_shaders(${CMAKE_CURRENT_SOURCE_DIR}/vulkan/shaders shader_sources)

add_library(parrotlet_gpu STATIC
    gradients.cpp
    layers.cpp
    memory_plan.cpp
    ops.cpp
    profiler.cpp
    tensor.cpp
    cpu/cpu_device.cpp
    cpu/kernels.cpp
    cpu/onednn.cpp
    cpu/thread_pool.cpp
    vulkan/context.cpp
    vulkan/dispatch.cpp
    vulkan/executable.cpp
    vulkan/instance.cpp
    vulkan/vulkan_device.cpp
    ${shader_sources})
target_include_directories(parrotlet_gpu SYSTEM PRIVATE ${VULKAN_HEADERS})
target_compile_definitions(parrotlet_gpu PRIVATE VK_NO_PROTOTYPES VULKAN_HPP_NO_CONSTRUCTORS)
target_link_libraries(parrotlet_gpu
    PUBLIC parrotlet_system fmt::fmt Threads::Threads
    PRIVATE DNNL::dnnl OpenMP::OpenMP_CXX PkgConfig::HIGHWAY ${CMAKE_DL_LIBS})

# The kernels keep vectors in arrays, which SVE's do not allow; SSSE3 and AVX3_DL would add build time and no speed.
set_source_files_properties(cpu/kernels.cpp PROPERTIES
    COMPILE_OPTIONS "-O3;-fno-math-errno;-Wno-ignored-attributes"
    COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
