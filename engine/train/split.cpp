#include "engine/train/split.h"

#include <algorithm>

#include "engine/model/parameters.h"

namespace parrotlet {

Split split_batch(size_t sequences, size_t length, const ModelConfig& model, const gpu::DeviceInfo& device,
                  size_t largest) {
    constexpr size_t most_gradients = 128 << 20;  // Each stream has its own.
    const bool in_streams = 2 * sequences > device.threads && Layout(model).size * device.threads <= most_gradients;
    const size_t streams = in_streams ? std::min(device.threads, sequences) : 1;
    if (largest == 0) {
        const size_t sparseness = model.has_experts() ? std::min<size_t>(model.experts / model.active_experts, 4) : 1;
        // A GPU needs many tokens to be busy. A thread needs enough to repay its pass over the weights.
        const size_t tokens = device.kind == gpu::DeviceKind::cpu ? std::clamp<size_t>(2 * model.width, 384, 512) *
                                                                        sparseness * device.threads / streams
                                                                  : 16384;
        largest = std::max<size_t>(tokens / length, 1);
    }
    // One binding must hold the widest activation, with room for its alignment.
    const size_t widest = std::max({2 * model.inner_width, model.query_width() + 2 * model.kv_width(), model.width,
                                    model.active_experts * std::max(model.inner_width, model.width)});
    largest = std::clamp<size_t>((device.largest_binding - 1024) / (widest * sizeof(float) * length), 1, largest);
    const size_t share = gpu::divide_up(sequences, streams);
    // The last micro-batch is padded to the size of the others, which may waste a twentieth at most.
    size_t micro_batch = std::min(largest, share);
    while (gpu::round_up(share, micro_batch) * 20 > share * 21) --micro_batch;
    return {.micro_batch = micro_batch, .streams = std::min(streams, gpu::divide_up(sequences, micro_batch))};
}

}  // namespace parrotlet
