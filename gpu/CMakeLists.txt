find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(dnnl REQUIRED)
pkg_check_modules(HIGHWAY REQUIRED IMPORTED_TARGET libhwy)
find_package(nlohmann_json REQUIRED)

include(${PROJECT_SOURCE_DIR}/cmake/Shaders.cmake)
embed_shaders(${CMAKE_CURRENT_SOURCE_DIR}/vulkan/shaders shader_sources)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(parrotlet_gpu STATIC ${sources} ${shader_sources})
target_include_directories(parrotlet_gpu SYSTEM PRIVATE ${VULKAN_HEADERS})
target_compile_definitions(parrotlet_gpu PRIVATE VK_NO_PROTOTYPES VULKAN_HPP_NO_CONSTRUCTORS
    $<$<BOOL:${HAS_COOPERATIVE_MATRIX}>:PARROTLET_COOPERATIVE_MATRIX>)
target_link_libraries(parrotlet_gpu
    PUBLIC parrotlet_system fmt::fmt Threads::Threads
    PRIVATE DNNL::dnnl OpenMP::OpenMP_CXX PkgConfig::HIGHWAY nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

# The kernels keep vectors in arrays, which SVE's do not allow; SSSE3 and AVX3_DL would add build time and no speed.
set_source_files_properties(cpu/kernels.cpp cpu/quantised_kernels.cpp PROPERTIES
    COMPILE_OPTIONS "-O3;-fno-math-errno;-Wno-ignored-attributes"
    COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
set_source_files_properties(panels.cpp PROPERTIES COMPILE_OPTIONS -O3)

# With UBSan's checks in their unrolled loops, these take the compiler many minutes.
if(SANITIZERS)
    set_property(SOURCE cpu/kernels.cpp cpu/quantised_kernels.cpp APPEND PROPERTY COMPILE_OPTIONS -O1 -fno-sanitize=undefined)
endif()
