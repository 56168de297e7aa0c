// Tells a run that has gone wrong for good from one that has had a few bad steps.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <stdexcept>

namespace parrotlet {

struct Diverged : std::runtime_error {
    explicit Diverged(size_t since) : runtime_error("training diverged"), since(since) {}
    size_t since;  ///< The weights of this step, and of later ones, are not to be trusted.
};

class DivergenceWatch {
public:
    /// The steps that it looks back on. They are enough for the loss scale to fall from its largest to one.
    static constexpr size_t patience = 30;

    /// Each step in turn, from the first.
    void see(double loss, double gradient_norm) {
        constexpr double far_worse = 2;  // In nats, which is seven times the perplexity.
        if (first_loss_ == 0) first_loss_ = loss;
        wild_ = loss <= first_loss_ + far_worse ? 0 : wild_ + 1;
        is_absurd_ = std::isnan(loss) || loss > first_loss_ + 10 * far_worse;
        skipped_ = std::isfinite(gradient_norm) ? 0 : skipped_ + 1;
    }

    [[nodiscard]] bool is_calm() const { return wild_ == 0 && skipped_ == 0; }

    /// After `step`. At the end of its plan, a run has no more time to recover in.
    void throw_if_diverged(size_t step, bool is_end = false) const {
        if (skipped_ >= patience || wild_ >= (is_end ? 5 : patience) || (is_end && is_absurd_))
            throw Diverged(step - std::max(wild_, skipped_));
    }

private:
    double first_loss_ = 0;
    size_t wild_ = 0;  ///< The latest steps in a row whose loss was far worse than the first's.
    size_t skipped_ = 0;
    bool is_absurd_ = false;
};

}  // namespace parrotlet
