// Adds up what each kernel costs, while a device is being profiled.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <utility>

namespace parrotlet::gpu {

struct KernelCost {
    double seconds = 0;  ///< Kernels that run side by side share the time that passes.
    double flops = 0;
    double bytes = 0;  ///< Of its tensors, each counted once for a read and once for a write.
    double runs = 0;
    double barriers = 0;  ///< That come before it when it is not being timed.

    void add(const KernelCost& other, double times = 1) {
        seconds += times * other.seconds;
        flops += times * other.flops;
        bytes += times * other.bytes;
        runs += times * other.runs;
        barriers += times * other.barriers;
    }
};
using Profile = std::map<std::string, KernelCost>;

class Profiler {
public:
    void add(const std::string& kernel, const KernelCost& cost) {
        const std::scoped_lock lock(mutex_);
        profile_[kernel].add(cost);
    }

    /// All that has run since the last call, divided among `steps`.
    Profile take(size_t steps = 1) {
        const std::scoped_lock lock(mutex_);
        Profile shares;
        for (const auto& [kernel, cost] : std::exchange(profile_, {}))
            shares[kernel].add(cost, 1 / static_cast<double>(steps));
        return shares;
    }

private:
    std::mutex mutex_;
    Profile profile_;
};

}  // namespace parrotlet::gpu
