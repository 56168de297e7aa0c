#include "app/window/widgets/passages.h"

#include <QEvent>
#include <QScrollBar>

#include "app/window/theme.h"

namespace parrotlet::window {
namespace {

QTextCursor end_of(QTextDocument* document) {
    QTextCursor cursor(document);
    cursor.movePosition(QTextCursor::End);
    return cursor;
}

/// A passage is one block, so that only passages have a gap between them.
void insert(QTextCursor& cursor, QString text, const QColor& colour, QFont::Weight weight = QFont::Normal) {
    QTextCharFormat format;
    format.setForeground(colour);
    format.setFontWeight(weight);
    cursor.insertText(text.replace('\n', QChar::LineSeparator), format);
}

}  // namespace

Passages::Passages() {
    setReadOnly(true);
    setUndoRedoEnabled(false);
    setTextInteractionFlags(Qt::TextSelectableByMouse | Qt::TextSelectableByKeyboard);
    document()->setDocumentMargin(0);
}

void Passages::set_passages(std::vector<Passage> passages) {
    passages_ = std::move(passages);
    rewrite();
}

void Passages::changeEvent(QEvent* event) {
    if (event->type() == QEvent::PaletteChange) rewrite();
    QTextEdit::changeEvent(event);
}

void Passages::write(const Passage& passage) {
    QTextCursor cursor = end_of(document());
    QTextBlockFormat block;
    block.setLineHeight(118, QTextBlockFormat::ProportionalHeight);
    block.setBottomMargin(16);
    if (!document()->isEmpty()) cursor.insertBlock();
    cursor.setBlockFormat(block);
    if (!passage.caption.isEmpty()) insert(cursor, passage.caption + '\n', colours().faint_text, QFont::DemiBold);
    insert(cursor, passage.given, colours().accent, QFont::DemiBold);
    insert(cursor, passage.written, colours().text);
}

void Passages::rewrite() {
    const int position = verticalScrollBar()->value();
    QTextCursor all(document());
    all.beginEditBlock();
    all.select(QTextCursor::Document);
    all.removeSelectedText();
    for (const Passage& passage : passages_) write(passage);
    all.endEditBlock();
    verticalScrollBar()->setValue(position);
}

}  // namespace parrotlet::window
