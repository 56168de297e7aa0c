#include "app/window/view_models/run_history.h"

#include <QCoreApplication>
#include <cmath>
#include <numbers>

#include "app/window/strings.h"
#include "engine/real.h"

namespace parrotlet::window {
namespace {

struct Reading {
    Q_DECLARE_TR_FUNCTIONS(Reading)

public:
    static QString of_learning(const Run& run, Trend trend) {
        if (!run.settings.validation_judges())
            return tr("There are too few examples to judge it by, so its last checkpoint answers.");
        if (run.ended_early())
            return tr("Ended early: more passes would only memorise this text. More text would help.");
        if (trend == Trend::memorising)
            return tr(
                "Memorising: it has got worse at text it hasn't seen. The best model is kept; more text would help.");
        if (trend == Trend::worse)
            return tr(
                "Worse than at its best, also on the text that it learns from. That passes as the learning rate falls, "
                "unless it is too high.");
        if (trend == Trend::learning) return tr("Still learning: more time will help.");
        if (trend == Trend::level) return tr("Levelled off: more text will help more than more time.");
        return tr("Too early to tell: the model is tested now and then on text it hasn't seen.");
    }

    static QString of_forgetting(double change) {
        return change > 0.15
                   ? tr("It is forgetting what it knew; a lower learning rate or more varied examples would help.")
                   : tr("It has kept most of what it knew.");
    }
};

}  // namespace

void RunHistory::add(const Run& run, const std::vector<Metric>& metrics, const std::vector<Sample>& samples) {
    run_ = run;
    for (const Metric& metric : metrics) {
        drop_from(metric.at.step);
        steps_.push_back({.at = metric.at,
                          .loss = static_cast<float>(metric.loss),
                          .learning_rate = static_cast<float>(metric.learning_rate),
                          .gradient_norm = static_cast<float>(metric.gradient_norm)});
        if (metric.validation || metric.general_loss || !metric.expert_loads.empty()) landmarks_.push_back(metric);
    }
    for (const Sample& sample : samples) {
        while (!samples_.empty() && samples_.back().step >= sample.step) samples_.pop_back();
        samples_.push_back(sample);
    }
}

void RunHistory::drop_from(size_t step) {
    qsizetype points = kept_.points.size();
    for (; !steps_.empty() && steps_.back().at.step >= step; steps_.pop_back()) {
        if (kept_.steps < steps_.size()) continue;
        --kept_.steps;
        if (std::isfinite(value_of(kept_.steps, kept_.measure))) --points;
    }
    kept_.points.truncate(points);
    while (!landmarks_.empty() && landmarks_.back().at.step >= step) landmarks_.pop_back();
}

double RunHistory::place_of(Moment moment, Axis axis) const {
    if (axis == Axis::time) return moment.seconds;
    return real(moment.step * (axis == Axis::tokens ? run_.settings.tokens_per_step() : 1));
}

double RunHistory::value_of(size_t index, Measure measure) const {
    const Step& step = steps_[index];
    if (measure == Measure::learning_rate) return step.learning_rate;
    if (measure == Measure::gradient_norm) return step.gradient_norm;
    if (measure == Measure::loss) {
        const TextSize& text = run_.settings.text;
        return step.loss * real(text.tokens - text.given) / (real(text.bytes) * std::numbers::ln2);
    }
    if (index == 0) return NAN;
    return real(run_.settings.tokens_per_step()) / (step.at.seconds - steps_[index - 1].at.seconds);
}

Series RunHistory::curve(Measure measure, Axis axis) const {
    if (measure != kept_.measure || axis != kept_.axis) kept_ = {.measure = measure, .axis = axis};
    for (; kept_.steps < steps_.size(); ++kept_.steps) {
        const double value = value_of(kept_.steps, measure);
        if (std::isfinite(value)) kept_.points.push_back({place_of(steps_[kept_.steps].at, axis), value});
    }
    return kept_.points;
}

Points RunHistory::validation(Axis axis) const {
    Points points;
    for (const Metric& metric : landmarks_) {
        if (metric.validation && std::isfinite(metric.validation->bits_per_byte))
            points.emplace_back(place_of(metric.at, axis), metric.validation->bits_per_byte);
    }
    return points;
}

Points RunHistory::load(size_t layer, size_t expert, Axis axis) const {
    const size_t index = layer * run_.settings.model.experts + expert;
    Points points;
    for (const Metric& metric : landmarks_) {
        if (index < metric.expert_loads.size())
            points.emplace_back(place_of(metric.at, axis), 100 * metric.expert_loads[index]);
    }
    return points;
}

std::optional<QPointF> RunHistory::best(Axis axis) const {
    Points tests = validation(axis);
    if (!run_.source.parent.empty())
        tests.removeIf([start = place_of(run_.source.forked_at, axis)](QPointF test) { return test.x() <= start; });
    return tests.empty() ? std::nullopt : std::optional(std::ranges::min(tests, {}, &QPointF::y));
}

double RunHistory::training_loss_near(double step) const {
    const auto end = std::ranges::upper_bound(steps_, step, {}, [](const Step& each) { return real(each.at.step); });
    const auto count = std::min<std::ptrdiff_t>(end - steps_.begin(), 20);
    double sum = 0;
    for (const Step& each : std::ranges::subrange(end - count, end)) sum += each.loss;
    return sum / static_cast<double>(count);
}

Trend RunHistory::trend() const {
    constexpr double noticeable = 0.01;
    const Points tests = validation(Axis::steps);
    if (tests.size() < 2) return Trend::too_early;
    const QPointF latest = tests.back(), lowest = std::ranges::min(tests, {}, &QPointF::y);
    if (latest.y() > lowest.y() * (1 + 2 * noticeable))
        return training_loss_near(latest.x()) > training_loss_near(lowest.x()) ? Trend::worse : Trend::memorising;

    // Against the last test before the latest third of the run.
    const auto after = std::ranges::upper_bound(tests.begin() + 1, tests.end(), latest.x() * 2 / 3, {}, &QPointF::x);
    return latest.y() < std::prev(after)->y() * (1 - noticeable) ? Trend::learning : Trend::level;
}

double RunHistory::forgetting() const {
    const double before = run_.settings.origin.general_loss;
    double change = NAN;
    for (const Metric& metric : landmarks_) {
        if (metric.general_loss && before > 0) change = *metric.general_loss / before - 1;
    }
    return change;
}

QString RunHistory::reading() const {
    const double change = forgetting();
    return Reading::of_learning(run_, trend()) +
           (std::isfinite(change) ? ' ' + Reading::of_forgetting(change) : QString()) +
           (run_.setbacks.empty() ? QString() : ' ' + as_sentence(run_.setbacks.back()));
}

}  // namespace parrotlet::window
