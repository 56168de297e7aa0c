// Shows how far a download or an export has come. It is hidden until there is something to show.
#pragma once

#include <QProgressBar>

#include "app/window/strings.h"
#include "app/window/widgets/parts.h"
#include "engine/progress.h"

namespace parrotlet::window {

class WorkMeter : public QWidget {
    Q_OBJECT

public:
    WorkMeter() : text_(paragraph({}, Look::faint)), bar_(named(new QProgressBar, "work", tr("Progress"))) {
        bar_->setTextVisible(false);
        setLayout(column({{text_}, {bar_}}, 6));
        hide();
    }

    void show_progress(const Progress& progress) {
        constexpr size_t steps = 1000;
        QString text = progress.activity.empty() ? tr("Starting") : to_qt(progress.activity);
        text += progress.in_bytes && progress.total > 0
                    ? tr(": %1 of %2").arg(data_size(progress.done), data_size(progress.total))
                    : "…";
        text_->setText(text);
        bar_->setRange(0, progress.total > 0 ? steps : 0);
        bar_->setValue(static_cast<int>(progress.done * steps / std::max<size_t>(progress.total, 1)));
        show();
    }

private:
    QLabel* text_;
    QProgressBar* bar_;
};

}  // namespace parrotlet::window
