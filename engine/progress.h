// How far a long piece of work has come.
#pragma once

#include <mutex>
#include <string>

namespace parrotlet {

struct Progress {
    std::string activity;
    size_t done = 0;
    size_t total = 0;  ///< Zero while it is unknown.
    bool in_bytes = false;
};

/// A worker sets it, and the engine thread passes it on.
class SharedProgress {
public:
    void set(Progress progress) {
        const std::scoped_lock lock(mutex_);
        progress_ = std::move(progress);
    }
    [[nodiscard]] Progress get() const {
        const std::scoped_lock lock(mutex_);
        return progress_;
    }

private:
    mutable std::mutex mutex_;
    Progress progress_;
};

}  // namespace parrotlet
