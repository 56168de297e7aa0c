// A chart of runs, with the controls that choose, smooth and save it.
#pragma once

#include <QComboBox>
#include <QSlider>
#include <QTimer>

#include "app/window/charts/chart.h"
#include "app/window/charts/run_plots.h"
#include "app/window/widgets/parts.h"

namespace parrotlet::window {

class ChartPanel : public QWidget {
    Q_OBJECT

public:
    ChartPanel();

    /// They must live until the next call.
    void show_runs(std::vector<const RunHistory*> runs);
    /// Drawing takes its time from training, so it happens a few times a second at most.
    void draw_soon();

protected:
    void showEvent(QShowEvent* /*event*/) override { draw(); }

private:
    QMenu* make_save_menu();
    void draw();

    std::vector<const RunHistory*> runs_;
    QTimer rest_;
    bool is_stale_ = false;

    Chart* chart_;
    QComboBox* measure_;
    QComboBox* layer_;
    QComboBox* axis_;
    QPushButton* logarithmic_;
    QSlider* smoothing_;
    ErrorNotice* error_;
};

}  // namespace parrotlet::window
