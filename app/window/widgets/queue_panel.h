// The runs that wait their turn.
#pragma once

#include "app/window/view_models/training.h"
#include "app/window/widgets/parts.h"

namespace parrotlet::window {

/// It is hidden while it has nothing to show.
class QueuePanel : public QWidget {
    Q_OBJECT

public:
    explicit QueuePanel(Training& training);

private:
    void refresh();

    Training& training_;
    QWidget* rows_ = nullptr;
};

}  // namespace parrotlet::window
