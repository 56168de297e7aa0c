// The plots of one run, or of several together.
#pragma once

#include "app/window/charts/plot.h"
#include "app/window/view_models/run_history.h"

namespace parrotlet::window {

struct PlotChoice {
    Measure measure = Measure::loss;
    Axis axis = Axis::steps;
    size_t layer = 0;  ///< Whose experts to show.
    bool is_logarithmic = false;
    double smoothing = 0.4;
};

/// With its unit.
QString name_of(Measure measure);

Plot plot_of(const std::vector<const RunHistory*>& runs, const PlotChoice& choice);

}  // namespace parrotlet::window
