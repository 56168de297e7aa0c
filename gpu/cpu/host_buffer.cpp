#include "gpu/cpu/host_buffer.h"

namespace parrotlet::gpu::cpu {

float* thread_scratch(size_t floats) {
    thread_local size_t capacity = 0;
    thread_local HostBuffer scratch(0);
    if (floats > capacity) {
        scratch = HostBuffer(floats * sizeof(float));
        capacity = floats;
    }
    return static_cast<float*>(scratch.at(0));
}

}  // namespace parrotlet::gpu::cpu
