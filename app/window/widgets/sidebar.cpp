#include "app/window/widgets/sidebar.h"

#include <QPainter>
#include <QStyledItemDelegate>

#include "app/window/theme.h"
#include "app/window/widgets/parts.h"

namespace parrotlet::window {
namespace {

/// A run's name above its state.
class RunDelegate : public QStyledItemDelegate {
public:
    RunDelegate(const RunList& runs, QObject* parent) : QStyledItemDelegate(parent), runs_(runs) {}

    [[nodiscard]] QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& /*index*/) const override {
        return {0, 2 * option.fontMetrics.height() + 18};
    }

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        const Colours& c = colours();
        painter->save();
        painter->setRenderHint(QPainter::Antialiasing);
        const bool has_focus = option.state.testFlags(QStyle::State_HasFocus | QStyle::State_KeyboardFocusChange);
        painter->setPen(has_focus ? QPen(c.accent) : Qt::NoPen);
        painter->setBrush(option.state.testFlag(QStyle::State_Selected) ? QBrush(c.selection) : Qt::NoBrush);
        painter->drawRoundedRect(QRectF(option.rect).adjusted(0.5, 1.5, -0.5, -1.5), 6, 6);

        const QRect inside = option.rect.adjusted(10, 8, -10, -8);
        const auto write = [&](int role, Qt::Alignment place, const QColor& colour) {
            painter->setPen(colour);
            painter->drawText(
                inside, static_cast<int>(place),
                option.fontMetrics.elidedText(index.data(role).toString(), Qt::ElideRight, inside.width()));
        };
        write(Qt::DisplayRole, Qt::AlignTop, c.text);
        write(Qt::AccessibleDescriptionRole, Qt::AlignBottom,
              runs_.run_at(index).status == RunStatus::training ? c.accent : c.faint_text);
        painter->restore();
    }

private:
    const RunList& runs_;
};

}  // namespace

Sidebar::Sidebar(RunList& runs) : runs_(runs), list_(named(new QListView, "runs", tr("Runs"))) {
    setObjectName("sidebar");
    setFixedWidth(fontMetrics().height() * 13);
    list_->setModel(&runs);
    list_->setItemDelegate(new RunDelegate(runs, this));
    list_->setUniformItemSizes(true);
    list_->setContextMenuPolicy(Qt::ActionsContextMenu);
    connect(list_->selectionModel(), &QItemSelectionModel::selectionChanged, this,
            [this](const QItemSelection& selected) {
                if (!selected.empty()) Q_EMIT run_chosen(runs_.run_at(selected.front().topLeft()).id);
            });

    QPushButton* new_run = button("new_run", tr("+  New run"));
    connect(new_run, &QPushButton::clicked, this, &Sidebar::new_run_wanted);
    QLabel* caption = label(tr("RUNS"), Look::caption);
    caption->setContentsMargins(10, 12, 0, 0);
    QLabel* none = paragraph(tr("The models that you train will be listed here."), Look::faint);
    none->setContentsMargins(10, 0, 0, 0);
    setLayout(column({{new_run}, {caption}, {none}, {list_, 1}}));
    layout()->setContentsMargins(12, 18, 12, 12);
    none->hide();
    connect(&runs, &RunList::refreshed, none, [none, &runs] { none->setVisible(runs.rowCount() == 0); });
    connect(&runs, &RunList::rowsInserted, none, &QLabel::hide);
}

void Sidebar::select(RunId run) {
    list_->selectionModel()->setCurrentIndex(runs_.index_of(run), QItemSelectionModel::ClearAndSelect);
}

}  // namespace parrotlet::window
