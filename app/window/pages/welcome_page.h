// What an empty library shows: what Parrotlet does, and three ways to begin.
#pragma once

#include <QWidget>

#include "engine/data/source.h"

namespace parrotlet::window {

class WelcomePage : public QWidget {
    Q_OBJECT

public:
    WelcomePage();

Q_SIGNALS:
    void text_chosen(const parrotlet::TextSource& text);
    void model_wanted();
};

}  // namespace parrotlet::window
