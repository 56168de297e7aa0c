// Shows a run's progress on standard error: a bar in a terminal, and a line for each validation anywhere.
#pragma once

#include "engine/jobs/events.h"

namespace parrotlet::cli {

class ProgressBar {
public:
    ProgressBar() = default;
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;
    ~ProgressBar() { erase(); }

    void show(const event::RunAdvanced& advanced);
    /// Of other long work. Only a terminal shows it.
    void show(const Progress& progress);
    void erase();

private:
    bool has_begun_ = false;
    bool is_drawn_ = false;
    double loss_ = 0;
    Moment first_;
};

}  // namespace parrotlet::cli
