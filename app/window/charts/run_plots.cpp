#include "app/window/charts/run_plots.h"

#include "app/window/strings.h"
#include "engine/real.h"

namespace parrotlet::window {
namespace {

using enum Curve::Style;

struct Plots {
    Q_DECLARE_TR_FUNCTIONS(Plots)

public:
    static std::vector<Curve> of_loads(const RunHistory& history, const PlotChoice& choice) {
        const size_t experts = history.run().settings.model.experts;
        std::vector<Curve> curves;
        for (size_t expert = 0; expert < experts; ++expert)
            curves.push_back({.name = tr("expert %1").arg(expert + 1),
                              .points = history.load(choice.layer, expert, choice.axis),
                              .colour = expert,
                              .style = noisy});
        if (curves.empty() || curves.front().points.empty()) return curves;
        const double even = 100 / real(experts);
        curves.push_back({.name = tr("an even share"),
                          .points = Points{{0, even}, {curves.front().points.back().x(), even}},
                          .style = dashed});
        return curves;
    }

    /// On its own, a run has a colour for each curve. Among others, it has one for all of them.
    static std::vector<Curve> of_run(const RunHistory& history, const PlotChoice& choice, std::optional<size_t> place) {
        if (choice.measure == Measure::expert_loads) return of_loads(history, choice);
        const QString run = to_qt(history.run().name);
        const auto named = [&](const QString& what) { return place ? tr("%1, %2").arg(run, what) : what; };
        Curve each_step{.name = run,
                        .points = history.curve(choice.measure, choice.axis),
                        .colour = place.value_or(0),
                        .style = choice.measure == Measure::learning_rate ? line : noisy};
        if (choice.measure != Measure::loss) return {each_step};
        each_step.name = named(tr("training"));
        each_step.is_listed = !place;
        const std::optional<QPointF> best = history.best(choice.axis);
        const size_t colour = place.value_or(1);
        return {each_step,
                {.name = place ? run : tr("validation"),
                 .points = history.validation(choice.axis),
                 .colour = colour,
                 .style = dots},
                {.name = named(tr("best")),
                 .points = best ? Points{*best} : Points{},
                 .colour = colour,
                 .style = mark,
                 .is_listed = !place}};
    }
};

/// Where a timed run will end in steps is a guess, which would make the axis restless.
double end_of(const RunHistory& history, Axis axis) {
    const Run& run = history.run();
    const bool is_known = run.status == RunStatus::training && run.schedule.is_timed() == (axis == Axis::time);
    return is_known ? history.place_of(run.schedule.end, axis) : 0;
}

}  // namespace

QString name_of(Measure measure) {
    return std::array{Plots::tr("Loss, in bits per byte"), Plots::tr("Learning rate"), Plots::tr("Gradient norm"),
                      Plots::tr("Tokens a second"), Plots::tr("Experts' load, in %")}
        .at(static_cast<size_t>(measure));
}

Plot plot_of(const std::vector<const RunHistory*>& runs, const PlotChoice& choice) {
    Plot plot{.x_name = std::array{Plots::tr("step"), Plots::tr("tokens"), Plots::tr("seconds")}.at(
                  static_cast<size_t>(choice.axis)),
              .y_name = name_of(choice.measure),
              .is_logarithmic = choice.is_logarithmic,
              .smoothing = choice.smoothing};
    for (size_t index = 0; index < runs.size(); ++index) {
        std::ranges::move(Plots::of_run(*runs[index], choice, runs.size() > 1 ? std::optional(index) : std::nullopt),
                          std::back_inserter(plot.curves));
        plot.x_end = std::max(plot.x_end, end_of(*runs[index], choice.axis));
    }
    return plot;
}

}  // namespace parrotlet::window
