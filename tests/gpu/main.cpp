// Runs the op tests. PARROTLET_TEST_SIMD=AVX2, SSE4 or SCALAR holds the CPU kernels to that instruction set or less.
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdlib>
#include <iostream>
#include <map>

#include "gpu/cpu/kernels.h"

int main(int count, char** arguments) {
    testing::InitGoogleTest(&count, arguments);
    if (const char* limit = std::getenv("PARROTLET_TEST_SIMD")) {
        // Better targets have lower bits.
        const std::map<std::string, std::int64_t> targets{
            {"AVX2", HWY_AVX2}, {"SSE4", HWY_SSE4}, {"SCALAR", HWY_EMU128}};
        hwy::DisableTargets(targets.at(limit) - 1);
    }
    std::cout << "CPU kernels: " << parrotlet::gpu::cpu::instruction_set() << '\n';
    return RUN_ALL_TESTS();
}
