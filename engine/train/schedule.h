// How far a run is through its plan, and the learning rate there: a short warm-up, a plateau, and a fall to zero.
#pragma once

#include <algorithm>
#include <cstddef>

namespace parrotlet {

/// A point in a run. Time spent paused does not count.
struct Moment {
    size_t step = 0;
    double seconds = 0;
};

/// The plan ends at whichever of `end`'s two limits comes first. A limit of zero does not apply.
struct Schedule {
    Moment start;
    Moment end;

    [[nodiscard]] bool is_timed() const { return end.seconds > 0; }

    /// For when reading the text has used some of the time. Training is left a quarter of it, whatever that took.
    void begin_at(Moment now) {
        if (is_timed()) end.seconds = std::max(end.seconds, now.seconds + (end.seconds - start.seconds) / 4);
        start = now;
    }

    /// From zero to one. A timed plan stops `closing_seconds` early, to leave time for the last test and save.
    [[nodiscard]] double progress(Moment now, double closing_seconds = 0) const {
        if (now.step <= start.step) return 0;
        double share = 0;
        if (end.step > 0)
            share = static_cast<double>(now.step - start.step) / static_cast<double>(end.step - start.step);
        if (is_timed()) {
            const double whole = end.seconds - start.seconds;
            const double usable = std::max({whole - closing_seconds, whole / 2, 1e-9});
            share = std::max(share, (now.seconds - start.seconds) / usable);
        }
        return std::min(share, 1.0);
    }

    /// The share of the peak learning rate for the step that follows `step`.
    [[nodiscard]] double rate_factor(size_t step, double progress) const {
        constexpr double warm_up_steps = 40;
        constexpr double longest_warm_up = 0.1;
        constexpr double falling_share = 0.7;
        const double warmth =
            std::max(static_cast<double>(step - start.step + 1) / warm_up_steps, progress / longest_warm_up);
        return std::min({warmth, 1.0, (1 - progress) / falling_share});
    }
};

}  // namespace parrotlet
