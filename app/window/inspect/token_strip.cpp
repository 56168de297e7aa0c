#include "app/window/inspect/token_strip.h"

#include <QCoreApplication>
#include <QEvent>

#include "app/window/theme.h"

namespace parrotlet::window {

TokenStrip::TokenStrip() {
    setReadOnly(true);
    setUndoRedoEnabled(false);
    document()->setDocumentMargin(0);
    setFixedHeight(2 * fontMetrics().height() + 16);
}

void TokenStrip::show_tokens(Inspected inspection, std::optional<size_t> layer) {
    inspection_ = std::move(inspection);
    layer_ = layer;
    rewrite();
}

void TokenStrip::changeEvent(QEvent* event) {
    if (event->type() == QEvent::PaletteChange) rewrite();
    QTextEdit::changeEvent(event);
}

void TokenStrip::rewrite() {
    clear();
    QTextCursor cursor(document());
    QTextBlockFormat block;
    block.setLineHeight(4, QTextBlockFormat::LineDistanceHeight);
    cursor.setBlockFormat(block);
    const size_t count = inspection_ ? inspection_->ids.size() : 0;
    for (size_t token = 0; token < count; ++token) {
        QTextCharFormat format;
        format.setBackground(colours().selection);
        format.setToolTip(QCoreApplication::translate("TokenStrip", "Token %1").arg(inspection_->ids[token]));
        if (layer_) {
            const std::vector<std::int32_t>& experts = inspection_->layers.at(*layer_).experts;
            const auto expert = static_cast<size_t>(experts.at(token * (experts.size() / count)));
            format.setBackground(colours().tint(colours().of_series(expert), 0.4));
            format.setToolTip(QCoreApplication::translate("TokenStrip", "Expert %1").arg(expert + 1));
        }
        cursor.insertText(QChar::Nbsp + token_text(inspection_->texts[token]) + QChar::Nbsp, format);
        cursor.insertText(" ", {});
    }
}

}  // namespace parrotlet::window
