// Lets a program save its work when it is asked to quit: by Ctrl+C, a closed terminal or a shutdown.
#pragma once

#include <atomic>

namespace parrotlet::system {

/// While one lives, the first such signal is only noted. A second ends the process.
class QuitRequests {
public:
    QuitRequests();
    QuitRequests(const QuitRequests&) = delete;
    QuitRequests& operator=(const QuitRequests&) = delete;
    ~QuitRequests();

    /// Whether one has come since the last call.
    [[nodiscard]] bool take() const { return requested_.exchange(false); }

private:
    std::atomic<bool>& requested_;
};

}  // namespace parrotlet::system
