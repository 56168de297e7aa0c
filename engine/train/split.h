// How a batch is divided to suit a device.
#pragma once

#include "engine/model/config.h"
#include "gpu/device.h"

namespace parrotlet {

struct Split {
    size_t micro_batch = 1;  ///< Sequences that go through the model at once.
    size_t streams = 1;      ///< Micro-batches that run side by side.
};

/// The fastest, for micro-batches of at most `largest` sequences, or of any size if that is zero.
///
/// On the CPU each thread takes micro-batches of its own through a small model, so that its activations stay in its
/// cache and it meets the others once a step. For a large model, or few sequences, the threads share each op instead.
Split split_batch(size_t sequences, size_t length, const ModelConfig& model, const gpu::DeviceInfo& device,
                  size_t largest = 0);

}  // namespace parrotlet
