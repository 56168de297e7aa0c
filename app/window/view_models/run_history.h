// All that a run has measured and written so far, and what its curves say about it.
#pragma once

#include <QString>
#include <deque>

#include "app/window/charts/series.h"
#include "engine/store/records.h"

namespace parrotlet::window {

enum class Measure : std::uint8_t { loss, learning_rate, gradient_norm, speed, expert_loads };
enum class Axis : std::uint8_t { steps, tokens, time };
enum class Trend : std::uint8_t { too_early, learning, level, memorising, worse };

class RunHistory {
public:
    /// A step that is here already is replaced, with all that follow it.
    void add(const Run& run, const std::vector<Metric>& metrics, const std::vector<Sample>& samples);

    [[nodiscard]] const Run& run() const { return run_; }
    [[nodiscard]] const std::vector<Sample>& samples() const { return samples_; }
    [[nodiscard]] size_t last_step() const { return steps_.empty() ? 0 : steps_.back().at.step; }

    /// Time is in seconds.
    [[nodiscard]] double place_of(Moment moment, Axis axis) const;
    /// With a point for each step. The loss is in bits per byte, like that of validation. Asking for the same
    /// again costs only the steps that are new.
    [[nodiscard]] Series curve(Measure measure, Axis axis) const;
    [[nodiscard]] Points validation(Axis axis) const;
    /// In per cent.
    [[nodiscard]] Points load(size_t layer, size_t expert, Axis axis) const;
    /// The lowest of the validations, leaving out what a fork inherited.
    [[nodiscard]] std::optional<QPointF> best(Axis axis = Axis::steps) const;

    [[nodiscard]] Trend trend() const;
    /// How much the loss on general text has risen, as a share. NaN if it has not been measured.
    [[nodiscard]] double forgetting() const;
    /// A sentence or two.
    [[nodiscard]] QString reading() const;

private:
    struct Step {
        Moment at;
        float loss, learning_rate, gradient_norm;
    };

    struct KeptCurve {
        Measure measure = Measure::loss;
        Axis axis = Axis::steps;
        size_t steps = 0;  ///< That it has taken in. Those with no finite value have no point.
        Series points;
    };

    void drop_from(size_t step);
    [[nodiscard]] double value_of(size_t index, Measure measure) const;
    /// The mean over the few steps up to this one.
    [[nodiscard]] double training_loss_near(double step) const;

    Run run_;
    std::deque<Step> steps_;
    std::vector<Metric> landmarks_;  ///< The few steps that measured more.
    std::vector<Sample> samples_;
    mutable KeptCurve kept_;  ///< The last that was asked for.
};

}  // namespace parrotlet::window
