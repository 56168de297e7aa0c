find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)


# Tests gain little from optimisation, and are most of the build.
add_compile_options(-O1)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(test_support STATIC support/devices.cpp)
target_link_libraries(test_support PUBLIC parrotlet_gpu GTest::gtest GTest::gmock rapidcheck)

# Runs the GoogleTest cases of `program` that match `filter`. Further arguments are environment variables.
function(add_suite name program filter)
    add_test(NAME ${name} COMMAND ${program} --gtest_filter=${filter})
    set(environment "RC_PARAMS=seed=1" ${ARGN})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" FAIL_REGULAR_EXPRESSION "Running 0 tests"
        SKIP_REGULAR_EXPRESSION "this processor has no bf16")
endfunction()

add_executable(gpu_tests
    gpu/attention_test.cpp
    gpu/harness.cpp
    gpu/matmul_test.cpp
    gpu/optimizer_test.cpp
    gpu/program_test.cpp
    gpu/row_ops_test.cpp)
target_link_libraries(gpu_tests PRIVATE test_support GTest::gtest_main)
add_suite(gpu.programs gpu_tests "-On/*")
foreach(target cpu cpu_bf16 vulkan_f32 vulkan_f16)
    add_suite(gpu.ops.${target} gpu_tests "*/${target}")
endforeach()
foreach(simd AVX2 SSE4 SCALAR)
    add_suite(gpu.ops.cpu.${simd} gpu_tests "*/cpu" PARROTLET_SIMD=${simd})
endforeach()

add_executable(engine_tests
    engine/decoder_test.cpp
    engine/jobs_test.cpp
    engine/planner_test.cpp
    engine/sampling_test.cpp
    engine/text_test.cpp
    engine/training_test.cpp)
target_link_libraries(engine_tests PRIVATE test_support parrotlet_engine GTest::gtest_main)
add_suite(engine.parts engine_tests "-On/*:Jobs.*")
add_suite(engine.jobs engine_tests "Jobs.*")
foreach(target cpu cpu_bf16 vulkan_f32 vulkan_f16)
    add_suite(engine.model.${target} engine_tests "*/${target}")
endforeach()

find_package(Qt6 REQUIRED COMPONENTS Core Test)
find_package(nlohmann_json REQUIRED)
add_executable(cli_tests app/cli_test.cpp)
add_dependencies(cli_tests parrotlet-cli)
target_link_libraries(cli_tests PRIVATE Qt6::Core nlohmann_json::nlohmann_json GTest::gmock GTest::gtest_main)
add_suite(app.cli cli_tests "*")

add_executable(window_tests app/window_test.cpp)
set_target_properties(window_tests PROPERTIES AUTOMOC ON)
target_link_libraries(window_tests PRIVATE parrotlet_window Qt6::Test GTest::gmock)
add_test(NAME app.window COMMAND window_tests -platform offscreen)

add_executable(model_probe interop/model_probe.cpp)
target_link_libraries(model_probe PRIVATE parrotlet_engine)

add_executable(window_bench bench/window_bench.cpp)
target_link_libraries(window_bench PRIVATE parrotlet_window Qt6::Test)
