// How a run is learning: its loss, a few figures, a sentence that reads the curves, and what it writes.
#pragma once

#include "app/window/charts/chart_panel.h"
#include "app/window/view_models/watched_run.h"
#include "app/window/widgets/parts.h"
#include "app/window/widgets/passages.h"

namespace parrotlet::window {

class ProgressPage : public QWidget {
    Q_OBJECT

public:
    explicit ProgressPage(const WatchedRun& watched);

protected:
    void showEvent(QShowEvent* /*event*/) override { refresh(); }

private:
    void refresh();

    const RunHistory& history_;
    RunId shown_run_ = 0;
    std::vector<size_t> shown_samples_;  ///< Their steps.

    ChartPanel* chart_;
    QLabel* validation_;
    QLabel* speed_;
    QLabel* passes_;
    QLabel* forgetting_;
    QWidget* forgetting_tile_;
    QLabel* reading_;
    Passages* writing_;
};

}  // namespace parrotlet::window
