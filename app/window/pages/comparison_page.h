// Several runs on one chart, with what sets them apart and which is best.
#pragma once

#include "app/window/charts/chart_panel.h"
#include "app/window/view_models/watched_run.h"
#include "app/window/widgets/grid.h"

namespace parrotlet::window {

class ComparisonPage : public QWidget {
    Q_OBJECT

public:
    ComparisonPage(EngineBridge& engine, const RunList& runs, const Training& training);

    void show_runs(const std::vector<RunId>& ids);

protected:
    void hideEvent(QHideEvent* event) override;

private:
    [[nodiscard]] std::vector<const RunHistory*> histories() const;
    void refresh();

    EngineBridge& engine_;
    const RunList& runs_;
    const Training& training_;
    std::vector<std::unique_ptr<WatchedRun>> watched_;

    QLabel* title_;
    QLabel* verdict_;
    ErrorNotice* error_;
    ChartPanel* chart_;
    Grid* table_;
};

}  // namespace parrotlet::window
