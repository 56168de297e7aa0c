// How a run is learning: its loss, a few figures, a sentence that reads the curves, and what it writes.
#pragma once

#include <QTimer>

#include "app/window/widgets/loss_chart.h"
#include "app/window/widgets/parts.h"
#include "app/window/widgets/passages.h"
#include "engine/store/records.h"

namespace parrotlet::window {

class ProgressPage : public QWidget {
    Q_OBJECT

public:
    ProgressPage();

    /// Forgets what it has shown.
    void show_run(const Run& run);
    /// What is new, or has changed, since the last call.
    void add(const Run& run, const std::vector<Metric>& metrics, const std::vector<Sample>& samples);

protected:
    void showEvent(QShowEvent* event) override;

private:
    void draw();
    [[nodiscard]] std::vector<Passage> passages() const;
    [[nodiscard]] QString reading() const;

    Run run_;
    LossCurves curves_;
    std::vector<Sample> samples_;
    std::optional<double> general_loss_;  ///< The latest.
    bool samples_changed_ = false;
    QTimer next_drawing_;

    LossChart* chart_;
    QLabel* validation_;
    QLabel* speed_;
    QLabel* passes_;
    QLabel* forgetting_;
    QWidget* forgetting_tile_;
    QLabel* reading_;
    Passages* writing_;
};

}  // namespace parrotlet::window
