// Derives barriers: a dispatch waits only if it overlaps an unfinished one and either of them writes there.
#pragma once

#include <algorithm>
#include <vector>

#include "gpu/memory_plan.h"
#include "gpu/vulkan/dispatch.h"

namespace parrotlet::gpu::vulkan {

/// The bytes that a tensor's descriptor covers. They start at the last aligned offset before the tensor.
struct BoundRange {
    const Buffer* buffer;
    size_t temporary;
    size_t begin;
    size_t end;

    explicit BoundRange(const Tensor& tensor)
        : buffer(tensor.buffer.get()),
          temporary(tensor.temporary),
          begin(tensor.offset / tensor_alignment * tensor_alignment),
          end(round_up(tensor.offset + tensor.extent(), 16)) {}

    [[nodiscard]] bool overlaps(const BoundRange& other) const {
        return buffer == other.buffer && temporary == other.temporary && begin < other.end && other.begin < end;
    }
};

class Hazards {
public:
    /// Notes the next dispatch, and says whether a barrier must come before it.
    bool needs_barrier(const Dispatch& dispatch) {
        const bool waits =
            touches(dispatch.reads, written_) || touches(dispatch.writes, written_) || touches(dispatch.writes, read_);
        if (waits) *this = {};
        note(dispatch.reads, read_);
        note(dispatch.writes, written_);
        return waits;
    }

private:
    static bool touches(const std::vector<Tensor>& tensors, const std::vector<BoundRange>& ranges) {
        return std::ranges::any_of(tensors, [&](const Tensor& tensor) {
            return tensor &&
                   std::ranges::any_of(ranges, [&](const auto& range) { return range.overlaps(BoundRange(tensor)); });
        });
    }

    static void note(const std::vector<Tensor>& tensors, std::vector<BoundRange>& ranges) {
        for (const Tensor& tensor : tensors) {
            if (tensor) ranges.emplace_back(tensor);
        }
    }

    std::vector<BoundRange> read_;
    std::vector<BoundRange> written_;
};

}  // namespace parrotlet::gpu::vulkan
