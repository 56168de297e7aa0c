#include "app/window/inspect/vocabulary_view.h"

#include "app/window/inspect/layer_views.h"
#include "app/window/strings.h"

namespace parrotlet::window {

class VocabularyView::Matches : public QAbstractListModel {
public:
    using QAbstractListModel::QAbstractListModel;

    /// In any letter case, or by number.
    void find(const QString& wanted) {
        beginResetModel();
        found_.clear();
        bool is_number = false;
        const size_t number = wanted.toULongLong(&is_number);
        for (size_t id = 0; id < tokens.size(); ++id) {
            if (wanted.isEmpty() || (is_number && id == number) ||
                to_qt(tokens[id]).contains(wanted, Qt::CaseInsensitive))
                found_.push_back(id);
        }
        // Every vocabulary has the same letters and bytes, so what this one has learned comes first.
        if (wanted.isEmpty())
            std::ranges::stable_partition(
                found_, [this](size_t id) { return tokens[id].size() > 1 && !tokens[id].starts_with('\\'); });
        endResetModel();
    }

    [[nodiscard]] int rowCount(const QModelIndex& parent) const override {
        return parent.isValid() ? 0 : static_cast<int>(found_.size());
    }
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override {
        if (role != Qt::DisplayRole || !index.isValid()) return {};
        const size_t id = found_.at(static_cast<size_t>(index.row()));
        // Figure spaces line the numbers up.
        return QString::number(id).rightJustified(QString::number(tokens.size()).size(), u'\u2007') + "   " +
               token_text(tokens[id]);
    }

    std::vector<std::string> tokens;

private:
    std::vector<size_t> found_;
};

VocabularyView::VocabularyView()
    : matches_(new Matches(this)),
      wanted_(named(new QLineEdit, "token_search", tr("Search the vocabulary"))),
      count_(named(label({}, Look::faint), "token_count", {})) {
    wanted_->setPlaceholderText(tr("Search for some letters, or a token's number"));
    wanted_->setClearButtonEnabled(true);
    auto* list = named(new QListView, "vocabulary_list", tr("Tokens"));
    list->setModel(matches_);
    list->setFlow(QListView::LeftToRight);
    list->setWrapping(true);
    list->setResizeMode(QListView::Adjust);
    list->setLayoutMode(QListView::Batched);
    list->setBatchSize(2000);
    list->setGridSize({fontMetrics().height() * 10, fontMetrics().height() + 8});
    setLayout(column({{row({{wanted_, 1}, {count_}}, 12)}, {list, 1}}));
    connect(wanted_, &QLineEdit::textChanged, this, &VocabularyView::search);
}

void VocabularyView::show_tokens(std::vector<std::string> tokens) {
    matches_->tokens = std::move(tokens);
    search();
}

void VocabularyView::search() {
    matches_->find(wanted_->text().replace(u'·', ' '));
    const auto found = static_cast<size_t>(matches_->rowCount({}));
    const QString all = whole_number(matches_->tokens.size());
    count_->setText(wanted_->text().isEmpty() ? tr("%1 tokens").arg(all)
                                              : tr("%1 of %2").arg(whole_number(found), all));
}

}  // namespace parrotlet::window
