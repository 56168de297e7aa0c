#include "app/window/widgets/grid.h"

#include <QHeaderView>
#include <QPainter>

#include "app/window/theme.h"
#include "app/window/widgets/parts.h"

namespace parrotlet::window {
namespace {

class UprightHeader : public QHeaderView {
public:
    UprightHeader() : QHeaderView(Qt::Horizontal) {}

protected:
    [[nodiscard]] QSize sectionSizeFromContents(int section) const override {
        return {0, std::min(fontMetrics().horizontalAdvance(text_of(section)) + 12, 90)};
    }

    void paintSection(QPainter* painter, const QRect& place, int section) const override {
        painter->save();
        painter->setPen(colours().faint_text);
        painter->translate(place.bottomLeft());
        painter->rotate(-90);
        painter->drawText(QRect(5, 0, place.height() - 5, place.width()), Qt::AlignVCenter | Qt::TextSingleLine,
                          fontMetrics().elidedText(text_of(section), Qt::ElideRight, place.height() - 5));
        painter->restore();
    }

private:
    [[nodiscard]] QString text_of(int section) const { return model()->headerData(section, Qt::Horizontal).toString(); }
};

}  // namespace

class Grid::Model : public QAbstractTableModel {
public:
    using QAbstractTableModel::QAbstractTableModel;

    /// One of the same shape keeps its selection and its scroll position.
    void set(GridContents contents) {
        const bool is_reshaped = contents.rows != contents_.rows || contents.columns != contents_.columns;
        if (is_reshaped) beginResetModel();
        contents_ = std::move(contents);
        if (is_reshaped) endResetModel();
        if (!is_reshaped && hasIndex(0, 0))
            Q_EMIT dataChanged(index(0, 0), index(rowCount({}) - 1, columnCount({}) - 1));
    }

    [[nodiscard]] int rowCount(const QModelIndex& parent) const override {
        return parent.isValid() ? 0 : static_cast<int>(contents_.rows.size());
    }
    [[nodiscard]] int columnCount(const QModelIndex& parent) const override {
        return parent.isValid() ? 0 : static_cast<int>(contents_.columns.size());
    }

    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override {
        if (role != Qt::DisplayRole) return {};
        return (orientation == Qt::Horizontal ? contents_.columns : contents_.rows).value(section);
    }

    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override {
        if (role == Qt::TextAlignmentRole) return Qt::AlignCenter;
        if (!index.isValid()) return {};
        const Cell cell = contents_.cell(static_cast<size_t>(index.row()), static_cast<size_t>(index.column()));
        if (role == Qt::DisplayRole) return cell.text;
        if (role == Qt::BackgroundRole && cell.colour.isValid()) return colours().tint(cell.colour, cell.strength);
        if (role == Qt::AccessibleDescriptionRole) return cell.help;
        if (role == Qt::ToolTipRole && !cell.help.isEmpty()) return tooltip_of(cell.help);
        return {};
    }

private:
    GridContents contents_;
};

Grid::Grid() : model_(new Model(this)) {
    setModel(model_);
    setSelectionMode(SingleSelection);
    setTabKeyNavigation(false);
    setShowGrid(false);
    setWordWrap(false);
    setCornerButtonEnabled(false);
    setHorizontalScrollMode(ScrollPerPixel);
    setVerticalScrollMode(ScrollPerPixel);
    verticalHeader()->setDefaultAlignment(Qt::AlignRight | Qt::AlignVCenter);
    verticalHeader()->setMaximumWidth(160);
    verticalHeader()->setSectionResizeMode(QHeaderView::Fixed);
    for (QHeaderView* header : {verticalHeader(), horizontalHeader()}) header->setHighlightSections(false);
}

void Grid::set_contents(GridContents contents) {
    model_->set(std::move(contents));
    fit_squares();
}

void Grid::make_square() {
    is_square_ = true;
    setHorizontalHeader(new UprightHeader);
    for (QHeaderView* header : {verticalHeader(), horizontalHeader()}) {
        header->setMinimumSectionSize(1);
        header->setSectionResizeMode(QHeaderView::Fixed);
    }
}

void Grid::resizeEvent(QResizeEvent* event) {
    QTableView::resizeEvent(event);
    fit_squares();
}

void Grid::fit_squares() {
    if (!is_square_) return;
    const int room =
        std::min(width() - verticalHeader()->sizeHint().width(), height() - horizontalHeader()->sizeHint().height()) -
        14;
    const int side = std::clamp(room / std::max(model_->rowCount({}), 1), fontMetrics().height(), 44);
    for (QHeaderView* header : {verticalHeader(), horizontalHeader()}) header->setDefaultSectionSize(side);
}

}  // namespace parrotlet::window
