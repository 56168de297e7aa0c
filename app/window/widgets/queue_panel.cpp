#include "app/window/widgets/queue_panel.h"

#include "app/window/strings.h"

namespace parrotlet::window {

QueuePanel::QueuePanel(Training& training) : training_(training) {
    setObjectName("queue");
    setLayout(column({}));
    connect(&training, &Training::state_changed, this, &QueuePanel::refresh);
    hide();
}

void QueuePanel::refresh() {
    if (rows_ != nullptr) {
        rows_->hide();
        rows_->deleteLater();  // One of its buttons may have brought us here.
    }
    const std::deque<Training::Waiting>& queue = training_.queue();
    QBoxLayout* rows = column({{form_heading(training_.is_busy() ? tr("UP NEXT") : tr("ON HOLD"))}}, 2);
    rows->setContentsMargins(10, 0, 0, 6);
    constexpr size_t most_rows = 5;
    for (size_t place = 0; place < std::min(queue.size(), most_rows); ++place) {
        const QString name = to_qt(queue[place].name);
        QPushButton* drop = named(button("", "×"), "unqueue", tr("Take %1 off the queue").arg(name));
        drop->setProperty("look", "quiet");
        explain(drop, drop->accessibleName());
        connect(drop, &QPushButton::clicked, this, [this, place] { training_.drop(place); });
        rows->addLayout(
            row({{label(fontMetrics().elidedText(name, Qt::ElideMiddle, fontMetrics().height() * 8)), 1}, {drop}}));
    }
    if (queue.size() > most_rows) rows->addWidget(label(tr("and %1 more").arg(queue.size() - most_rows), Look::faint));
    // The end of a desktop session leaves no chance to ask.
    rows->addWidget(label(tr("Kept until you quit"), Look::faint));
    if (!training_.is_busy()) {
        QPushButton* start = button("start_queue", tr("Start the next"));
        connect(start, &QPushButton::clicked, &training_, &Training::start_next);
        rows->addWidget(start);
    }
    rows_ = new QWidget;
    rows_->setLayout(rows);
    layout()->addWidget(rows_);
    setVisible(!queue.empty());
}

}  // namespace parrotlet::window
