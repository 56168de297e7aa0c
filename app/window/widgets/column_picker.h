// Shows which columns of a table are learned from, and lets the user choose others.
#pragma once

#include <QCheckBox>
#include <QComboBox>

#include "engine/data/source.h"

namespace parrotlet::window {

class ColumnPicker : public QWidget {
    Q_OBJECT

public:
    ColumnPicker();

    /// The first whose columns are unclear, or else the first of all. Without any, the picker is hidden.
    void show_tables(const std::vector<Table>& tables);

Q_SIGNALS:
    /// As in TextSource.
    void chosen(const std::vector<std::string>& columns);

private:
    void choose();

    std::string file_;  ///< That is on show.
    QComboBox* first_;
    QComboBox* answer_;
    QCheckBox* header_;
};

}  // namespace parrotlet::window
