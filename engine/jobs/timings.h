// What the benchmarks share.
#pragma once

#include <algorithm>

#include "engine/random.h"
#include "engine/text/token.h"
#include "gpu/device.h"

namespace parrotlet {

inline Tokens random_tokens(size_t count, size_t vocabulary) {
    Random random(0, Purpose::data_order);
    Tokens tokens(count);
    for (Token& token : tokens) token = static_cast<Token>(random.below(vocabulary));
    return tokens;
}

/// Collects timings until there are enough. The first only warms up.
class Timings {
public:
    explicit Timings(double seconds) : seconds_left_(seconds) {}

    void add_since(gpu::Clock::time_point start) {
        times_.push_back(gpu::seconds_since(start));
        if (times_.size() > 1) seconds_left_ -= times_.back();
    }
    [[nodiscard]] bool enough() const { return times_.size() > 3 && seconds_left_ <= 0; }

    /// By the median.
    double per_second(size_t tokens) {
        std::sort(times_.begin() + 1, times_.end());
        return static_cast<double>(tokens) / times_[(times_.size() + 1) / 2];
    }

private:
    double seconds_left_;
    std::vector<double> times_;
};

}  // namespace parrotlet
