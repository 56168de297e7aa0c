// Failures that the user can act on. The message names the cause and, where there is one, the remedy.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <stop_token>

namespace parrotlet {

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
    throw std::runtime_error(fmt::format(message, std::forward<Arguments>(arguments)...));
}

/// A file of our own is no longer as it was written.
struct Damaged : std::runtime_error {
    using runtime_error::runtime_error;
};

/// Ends work that the user no longer wants.
struct Cancelled : std::runtime_error {
    Cancelled() : std::runtime_error("cancelled") {}
};

inline void throw_if_cancelled(const std::stop_token& stop) {
    if (stop.stop_requested()) throw Cancelled();
}

}  // namespace parrotlet
