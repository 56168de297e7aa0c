// Keeps the computer from going to sleep for want of a user.
#pragma once

#include <memory>

namespace parrotlet::system {

/// For as long as it and its process live. The screen may still go dark, and a closed lid still suspends.
class StayAwake {
public:
    explicit StayAwake(const char* reason);

private:
    std::shared_ptr<void> system_, desktop_;
};

}  // namespace parrotlet::system
