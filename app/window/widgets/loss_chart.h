// The chart of training and validation loss. Qt Charts stays behind this class.
#pragma once

#include <QWidget>

#include "app/window/view_models/loss_curves.h"

class QChart;
class QLineSeries;
class QScatterSeries;
class QValueAxis;

namespace parrotlet::window {

class LossChart : public QWidget {
    Q_OBJECT

public:
    LossChart();

    /// The axis reaches to about `last_step`, so that the curves grow towards the end of the plan.
    void plot(const LossCurves& curves, double last_step);

protected:
    void changeEvent(QEvent* event) override;

private:
    void apply_colours();

    QChart* chart_;
    QLineSeries* training_;
    QLineSeries* validation_;
    QScatterSeries* best_;
    QValueAxis* steps_;
    QValueAxis* loss_;
};

}  // namespace parrotlet::window
