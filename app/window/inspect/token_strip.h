// A text as its tokens, each on a colour of its own.
#pragma once

#include <QTextEdit>

#include "app/window/inspect/layer_views.h"

namespace parrotlet::window {

class TokenStrip : public QTextEdit {
public:
    TokenStrip();

    /// With a layer, each token has the colour of its first expert there.
    void show_tokens(Inspected inspection, std::optional<size_t> layer);

protected:
    void changeEvent(QEvent* event) override;

private:
    void rewrite();

    Inspected inspection_;
    std::optional<size_t> layer_;
};

}  // namespace parrotlet::window
