#include "app/window/widgets/sidebar.h"

#include <QPainter>
#include <QStyledItemDelegate>

#include "app/window/theme.h"
#include "app/window/widgets/queue_panel.h"

namespace parrotlet::window {
namespace {

/// A name above its state.
class TwoLineDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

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
        write(Qt::AccessibleDescriptionRole, Qt::AlignBottom, index.data(busy_role).toBool() ? c.accent : c.faint_text);
        painter->restore();
    }
};

QListView* make_view(QAbstractItemModel& list, const char* name, const QString& spoken) {
    auto* view = named(new QListView, name, spoken);
    view->setModel(&list);
    view->setItemDelegate(new TwoLineDelegate(view));
    view->setUniformItemSizes(true);
    return view;
}

QLabel* caption(const QString& text) {
    QLabel* caption = label(text, Look::caption);
    caption->setContentsMargins(10, 12, 0, 0);
    return caption;
}

}  // namespace

Sidebar::Sidebar(RunList& runs, ModelList& models, Training& training)
    : runs_(runs),
      models_(models),
      run_view_(make_view(runs, "runs", tr("Runs"))),
      model_view_(make_view(models, "models", tr("Models"))) {
    setObjectName("sidebar");
    setFixedWidth(fontMetrics().height() * 13);
    run_view_->setSelectionMode(QAbstractItemView::ExtendedSelection);
    run_view_->setAccessibleDescription(tr("Select several to compare them."));
    run_view_->setContextMenuPolicy(Qt::ActionsContextMenu);
    connect(run_view_->selectionModel(), &QItemSelectionModel::selectionChanged, this, [this] {
        std::vector<RunId> ids;
        for (const QModelIndex& index : run_view_->selectionModel()->selectedRows()) ids.push_back(runs_.at(index).id);
        if (!ids.empty()) Q_EMIT runs_chosen(ids);
    });
    connect(model_view_->selectionModel(), &QItemSelectionModel::selectionChanged, this,
            [this](const QItemSelection& selected) {
                if (!selected.empty()) Q_EMIT model_chosen(models_.at(selected.front().topLeft()).id);
            });

    QPushButton* new_run = button("new_run", tr("+  New run"));
    QPushButton* new_model = button("get_model", tr("Get a model"));
    connect(new_run, &QPushButton::clicked, this, &Sidebar::new_run_wanted);
    connect(new_model, &QPushButton::clicked, this, &Sidebar::new_model_wanted);
    QLabel* none = paragraph(tr("The models that you train will be listed here."), Look::faint);
    none->setContentsMargins(10, 0, 0, 0);
    QLabel* models_caption = caption(tr("MODELS"));
    setLayout(column({{new_run},
                      {caption(tr("RUNS"))},
                      {none},
                      {run_view_, 1},
                      {new QueuePanel(training)},
                      {models_caption},
                      {model_view_},
                      {new_model}}));
    layout()->setContentsMargins(12, 18, 12, 20);
    none->hide();
    connect(&runs, &RunList::refreshed, none, [none, &runs] { none->setVisible(runs.rowCount() == 0); });
    connect(&runs, &RunList::rowsInserted, none, &QLabel::hide);

    // The models take only the room that they need, up to five rows.
    const auto fit_models = [this, models_caption] {
        const int rows = std::min(models_.rowCount(), 5);
        models_caption->setVisible(rows > 0);
        model_view_->setVisible(rows > 0);
        if (rows > 0) model_view_->setFixedHeight(rows * model_view_->sizeHintForRow(0));
    };
    connect(&models, &ModelList::rowsInserted, this, fit_models);
    connect(&models, &ModelList::rowsRemoved, this, fit_models);
    fit_models();
}

void Sidebar::select_run(RunId run) {
    run_view_->selectionModel()->setCurrentIndex(runs_.index_of(run), QItemSelectionModel::ClearAndSelect);
}

void Sidebar::also_select_run(RunId run) {
    run_view_->selectionModel()->select(runs_.index_of(run), QItemSelectionModel::Select);
}

void Sidebar::select_model(ModelId model) {
    model_view_->selectionModel()->setCurrentIndex(models_.index_of(model), QItemSelectionModel::ClearAndSelect);
}

}  // namespace parrotlet::window
