// Times a program, for choosing between kernels or devices.
#pragma once

#include <algorithm>

#include "gpu/device.h"

namespace parrotlet::gpu {

/// The seconds of the fastest run in that much time, and of two at least, since the first also wakes the device.
inline double fastest_run(Device& device, Executable& program, double seconds) {
    device.finish();
    const auto first_start = Clock::now();
    double fastest = std::numeric_limits<double>::infinity();
    for (int run = 0; run < 2 || seconds_since(first_start) < seconds; ++run) {
        const auto start = Clock::now();
        program.run();
        device.finish();
        fastest = std::min(fastest, seconds_since(start));
    }
    return fastest;
}

}  // namespace parrotlet::gpu
