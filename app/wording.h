// How both front ends write quantities.
#pragma once

#include <fmt/core.h>

#include <cmath>
#include <string>

namespace parrotlet {

/// 950, 21k, 1.2M.
inline std::string compact_number(double value) {
    const char* suffix = "";
    for (const char* larger : {"k", "M", "B"}) {
        if (value < 999.5) break;
        value /= 1000;
        suffix = larger;
    }
    return fmt::format("{:.{}f}{}", value, value < 9.95 && *suffix != '\0' ? 1 : 0, suffix);
}

/// 0:07, 1:12, 2:05:00.
inline std::string clock_time(double seconds) {
    const auto whole = std::lround(seconds);
    if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
    return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

constexpr auto message_was_cut = "the message is longer than the model's context, so the model reads only its end";
constexpr auto grammar_was_cut = "the reply reached its length before its grammar was complete; allow it more tokens";

}  // namespace parrotlet
