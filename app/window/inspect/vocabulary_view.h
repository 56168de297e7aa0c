// All of a model's tokens, with a search.
#pragma once

#include <QLineEdit>
#include <QListView>

#include "app/window/widgets/parts.h"

namespace parrotlet::window {

class VocabularyView : public QWidget {
    Q_OBJECT

public:
    VocabularyView();

    void show_tokens(std::vector<std::string> tokens);

private:
    void search();

    class Matches;
    Matches* matches_;
    QLineEdit* wanted_;
    QLabel* count_;
};

}  // namespace parrotlet::window
