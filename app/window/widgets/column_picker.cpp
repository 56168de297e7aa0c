#include "app/window/widgets/column_picker.h"

#include "app/window/strings.h"
#include "app/window/widgets/parts.h"

namespace parrotlet::window {

ColumnPicker::ColumnPicker()
    : first_(named(new QComboBox, "first_column", tr("The column of the text or the question"))),
      answer_(named(new QComboBox, "answer_column", tr("The column of the answer"))),
      header_(named(new QCheckBox(tr("Header")), "has_header", tr("The first row names the columns"))) {
    explain(header_, header_->accessibleName());
    first_->setPlaceholderText(tr("Choose"));
    for (QComboBox* list : {first_, answer_}) {
        list->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
        connect(list, &QComboBox::activated, this, &ColumnPicker::choose);
    }
    connect(header_, &QCheckBox::clicked, this, &ColumnPicker::choose);
    setLayout(row(
        {{label(tr("Read"), Look::faint)}, {first_, 1}, {label(tr("Answer"), Look::faint)}, {answer_, 1}, {header_}}));
}

void ColumnPicker::show_tables(const std::vector<Table>& tables) {
    if (tables.empty()) return;
    auto table = std::ranges::find(tables, isHidden() ? std::string() : file_, &Table::file);
    if (table == tables.end())
        table = std::ranges::find_if(tables, [](const Table& each) { return each.uses.empty(); });
    if (table == tables.end()) table = tables.begin();
    file_ = table->file;
    setToolTip(tooltip_of(tr("The columns of %1").arg(to_qt(file_))));
    first_->clear();
    answer_->clear();
    answer_->addItem(tr("None"));
    for (const std::string& name : table->names) {
        for (QComboBox* list : {first_, answer_}) list->addItem(to_qt(name).left(80), to_qt(name));
    }
    first_->setCurrentIndex(-1);
    for (const auto& [use, name] : table->uses) {
        QComboBox* list = use == "answer" ? answer_ : first_;
        if (use != "system" && use != "history" && use != "context") list->setCurrentIndex(list->findData(to_qt(name)));
    }
    header_->setChecked(table->has_header);
    header_->setVisible(table->may_lack_header);
    show();
}

void ColumnPicker::choose() {
    if (first_->currentIndex() < 0) return;
    std::vector<std::string> columns;
    const auto add = [&](const QComboBox& list, int number) {
        if (number > 0)
            columns.push_back(header_->isChecked() ? list.currentData().toString().toStdString()
                                                   : std::to_string(number));
    };
    add(*first_, first_->currentIndex() + 1);
    add(*answer_, answer_->currentIndex());
    Q_EMIT chosen(columns);
}

}  // namespace parrotlet::window
