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

/// Such as "310 tokens a second, after 0.08 s". Empty for a reply too short to have a speed.
inline std::string describe_speed(double seconds_to_start, double tokens_per_second) {
    if (tokens_per_second == 0) return {};
    return fmt::format("{:.{}f} tokens a second, after {:.2f} s", tokens_per_second, tokens_per_second < 10 ? 1 : 0,
                       seconds_to_start);
}

}  // namespace parrotlet
