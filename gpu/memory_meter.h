// A device that only counts: building something on it tells its size before anything is allocated.
#pragma once

#include "gpu/device.h"
#include "gpu/memory_plan.h"

namespace parrotlet::gpu {

class MemoryMeter final : public Device {
public:
    [[nodiscard]] size_t bytes() const { return bytes_; }

    [[nodiscard]] const DeviceInfo& info() const override { return info_; }

    /// Counts the arena. There is nothing to run.
    std::unique_ptr<Executable> compile(Program program) override {
        place_temporaries(*this, program);
        return nullptr;
    }

private:
    class EmptyBuffer final : public Buffer {
        void write(size_t /*offset*/, std::span<const std::byte> /*bytes*/) override {}
        void read(size_t /*offset*/, std::span<std::byte> /*bytes*/) const override {}
    };

    std::shared_ptr<Buffer> allocate_buffer(size_t bytes, Placement /*placement*/) override {
        bytes_ += bytes;
        return std::make_shared<EmptyBuffer>();
    }

    DeviceInfo info_;
    size_t bytes_ = 0;
};

}  // namespace parrotlet::gpu
