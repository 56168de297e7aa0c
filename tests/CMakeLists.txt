find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Tests gain little from optimisation, and are most of the build.
add_compile_options(-O1)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(test_support STATIC support/devices.cpp)
target_link_libraries(test_support PUBLIC parrotlet_gpu GTest::gtest GTest::gmock rapidcheck)

# Tests tune a driver once between them, and leave the user's tuning alone. Lavapipe takes minutes to compile their
# shaders, so those are kept outside the build.
set(shader_cache "$ENV{HOME}/.cache/parrotlet/test-shaders")
if(DEFINED ENV{XDG_CACHE_HOME})
    set(shader_cache "$ENV{XDG_CACHE_HOME}/parrotlet/test-shaders")
endif()
file(MAKE_DIRECTORY ${shader_cache})
set(test_environment "RC_PARAMS=seed=1" "XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache"
    "MESA_SHADER_CACHE_DIR=${shader_cache}")

add_library(keep_libraries SHARED support/keep_libraries.cpp)
target_compile_options(keep_libraries PRIVATE -fno-sanitize=all)
if(SANITIZERS MATCHES address)
    list(APPEND test_environment "LD_PRELOAD=$<TARGET_FILE:keep_libraries>"
        "LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/foreign_leaks.txt:print_suppressions=0")
endif()

# Runs the GoogleTest cases of `program` that match `filter`, with the variables after WITH in its environment.
function(add_suite name program filter)
    cmake_parse_arguments(PARSE_ARGV 3 suite "ON_NEWER_LAVAPIPE" "" "WITH")
    if(suite_ON_NEWER_LAVAPIPE)
        set(launcher ${CMAKE_CURRENT_SOURCE_DIR}/support/on_newer_lavapipe)
    endif()
    add_test(NAME ${name} COMMAND ${launcher} $<TARGET_FILE:${program}> --gtest_filter=${filter})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${test_environment};${suite_WITH}"
        FAIL_REGULAR_EXPRESSION "Running 0 tests" SKIP_REGULAR_EXPRESSION "this machine has no")
endfunction()

add_executable(gpu_tests
    gpu/attention_test.cpp
    gpu/experts_test.cpp
    gpu/harness.cpp
    gpu/matmul_test.cpp
    gpu/optimizer_test.cpp
    gpu/program_test.cpp
    gpu/quantised_test.cpp
    gpu/row_ops_test.cpp
    gpu/tuning_test.cpp)
target_link_libraries(gpu_tests PRIVATE test_support GTest::gtest_main)
add_suite(gpu.programs gpu_tests "-On/*:Tuning*")
add_suite(gpu.tuning gpu_tests "Tuning.*")
add_suite(gpu.tuning.cooperative gpu_tests "TuningWithCooperativeMatrices.*" ON_NEWER_LAVAPIPE)
foreach(target cpu cpu_bf16 vulkan_f32 vulkan_f16 vulkan_small)
    add_suite(gpu.ops.${target} gpu_tests "*/${target}")
endforeach()
add_suite(gpu.ops.vulkan_cooperative gpu_tests "*/vulkan_cooperative" ON_NEWER_LAVAPIPE)
foreach(simd AVX2 SSE4 SCALAR)
    add_suite(gpu.ops.cpu.${simd} gpu_tests "*/cpu" WITH PARROTLET_SIMD=${simd})
endforeach()
# Lavapipe's subgroups are as wide as its vectors, which are of 256 bits in the suites above. Its cache ignores that.
# These take minutes to compile, and only go through more variants of shaders that other tests run too.
set(variants "*.AttentionGradient/*:*.AttentionWithGroupedHeads*:*.MatmulInEveryTranspose/*")
foreach(width 4 16)
    math(EXPR bits "32 * ${width}")
    add_suite(gpu.ops.vulkan_f16.subgroups_of_${width} gpu_tests "*/vulkan_f16-${variants}"
        WITH LP_NATIVE_VECTOR_WIDTH=${bits} MESA_SHADER_CACHE_DIR=${shader_cache}/${bits})
endforeach()

add_executable(engine_tests
    engine/data_test.cpp
    engine/decoder_test.cpp
    engine/dispatches_test.cpp
    engine/fine_tuning_test.cpp
    engine/formats_test.cpp
    engine/grammar_test.cpp
    engine/jobs_test.cpp
    engine/planner_test.cpp
    engine/prompts_test.cpp
    engine/queue_test.cpp
    engine/sampling_test.cpp
    engine/text_test.cpp
    engine/training_test.cpp)
target_link_libraries(engine_tests PRIVATE test_support parrotlet_engine GTest::gtest_main)
target_compile_definitions(engine_tests PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
add_suite(engine.parts engine_tests "-On/*:Jobs.*:FineTuning.*:Seeded/Queue.*")
add_suite(engine.queue engine_tests "Seeded/Queue.*")
add_suite(engine.fine_tuning engine_tests "FineTuning.*")
add_suite(engine.jobs engine_tests "Jobs.*")
foreach(target cpu cpu_bf16 vulkan_f32 vulkan_f16 vulkan_small)
    add_suite(engine.model.${target} engine_tests "*/${target}")
endforeach()
add_suite(engine.model.vulkan_cooperative engine_tests "*/vulkan_cooperative" ON_NEWER_LAVAPIPE)

find_package(Qt6 REQUIRED COMPONENTS Core DBus Test)
find_package(nlohmann_json REQUIRED)
find_library(VULKAN_LOADER libvulkan.so.1 REQUIRED)
add_library(faulty_vulkan SHARED support/faulty_vulkan.cpp)
set_target_properties(faulty_vulkan PROPERTIES OUTPUT_NAME vulkan SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY faulty)
target_compile_definitions(faulty_vulkan PRIVATE VK_NO_PROTOTYPES REAL_LOADER="${VULKAN_LOADER}")

add_executable(cli_tests app/cli_test.cpp app/recovery_test.cpp app/stay_awake_test.cpp)
add_dependencies(cli_tests parrotlet-cli faulty_vulkan)
if(SANITIZERS)
    target_compile_definitions(cli_tests PRIVATE SANITIZED)
endif()
target_link_libraries(cli_tests PRIVATE Qt6::DBus Qt6::Test nlohmann_json::nlohmann_json GTest::gmock GTest::gtest_main)
add_suite(app.cli cli_tests "CommandLine.*")
add_suite(app.recovery cli_tests "Recovery.*")

add_executable(charts_tests app/charts_test.cpp)
target_link_libraries(charts_tests PRIVATE parrotlet_window GTest::gmock GTest::gtest_main)
add_suite(app.charts charts_tests "*")

foreach(part window chat walks)
    add_executable(${part}_tests app/${part}_test.cpp)
    set_target_properties(${part}_tests PROPERTIES AUTOMOC ON)
    target_link_libraries(${part}_tests PRIVATE parrotlet_window Qt6::Test GTest::gmock)
    add_dependencies(${part}_tests parrotlet-cli)
    add_test(NAME app.${part} COMMAND ${part}_tests -platform offscreen)
    set_tests_properties(app.${part} PROPERTIES ENVIRONMENT "${test_environment}")
endforeach()

foreach(probe model_probe sampler_probe weights_probe)
    add_executable(${probe} interop/${probe}.cpp)
    target_link_libraries(${probe} PRIVATE parrotlet_engine)
endforeach()

# Any other build only compiles it, so that it stays in step and is linted.
add_library(fuzz_targets OBJECT fuzz/fuzzer.cpp)
target_link_libraries(fuzz_targets PUBLIC parrotlet_engine)
if(SANITIZERS MATCHES address)
    target_compile_options(parrotlet_engine PRIVATE -fsanitize=fuzzer-no-link)
    add_executable(fuzzer)
    target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()

add_executable(fusion_bench bench/fusion_bench.cpp)
target_link_libraries(fusion_bench PRIVATE parrotlet_engine)

foreach(bench window_bench window_actions)
    add_executable(${bench} bench/${bench}.cpp)
    target_link_libraries(${bench} PRIVATE parrotlet_window Qt6::Test)
endforeach()
