// A device that runs programs on another one op by op, and times each. On a GPU a time includes its submission.
#pragma once

#include <map>
#include <mutex>
#include <utility>

#include "gpu/device.h"

namespace parrotlet::gpu {

struct OpCost {
    double seconds = 0;  ///< Ops that run side by side share the time that passes.
    double flops = 0;
};
using Profile = std::map<std::string, OpCost>;

class Profiler final : public Device {
public:
    explicit Profiler(Device& device) : device_(device) {}

    /// All that has run since the last call.
    Profile take() { return std::exchange(profile_, {}); }

    [[nodiscard]] const DeviceInfo& info() const override { return device_.info(); }
    std::unique_ptr<Executable> compile(Program program) override;
    void side_by_side(size_t streams, const std::function<void(size_t)>& work) override;

private:
    class TimedProgram;

    std::shared_ptr<Buffer> allocate_buffer(size_t bytes, Placement placement) override;

    Device& device_;
    size_t streams_ = 1;
    std::mutex mutex_;
    Profile profile_;
};

}  // namespace parrotlet::gpu
