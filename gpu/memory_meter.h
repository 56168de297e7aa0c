// A device that only counts: building something on it tells its size before anything is allocated.
#pragma once

#include "gpu/device.h"
#include "gpu/memory_plan.h"

namespace parrotlet::gpu {

class MemoryMeter final : public Device {
public:
    /// Stands in for this device.
    explicit MemoryMeter(DeviceInfo info = {}) : info_(std::move(info)) {}

    [[nodiscard]] size_t bytes() const { return bytes_; }
    [[nodiscard]] size_t largest_buffer() const { return largest_; }

    [[nodiscard]] DeviceInfo info() const override { return info_; }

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

    std::shared_ptr<Buffer> allocate_buffer(size_t bytes) override {
        bytes_ += bytes;
        largest_ = std::max(largest_, bytes);
        return std::make_shared<EmptyBuffer>();
    }

    DeviceInfo info_;
    size_t bytes_ = 0;
    size_t largest_ = 0;
};

}  // namespace parrotlet::gpu
