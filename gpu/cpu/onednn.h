// The one place that calls oneDNN.
#pragma once

#include "gpu/cpu/host_buffer.h"

namespace parrotlet::gpu::cpu {

/// out = scale · a · b, plus `out` itself if it accumulates.
struct Product {
    Rows a, b, out;
    size_t rows, columns, depth;
    bool transpose_a, transpose_b;
    float scale;
    bool accumulates;
};

/// Runs on the calling thread alone.
void onednn_multiply(const Product& product);

}  // namespace parrotlet::gpu::cpu
