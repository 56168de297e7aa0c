// A model's Markdown as formatted text, with nothing in it that loads, links or is read as HTML.
#pragma once

#include <QTextCursor>

namespace parrotlet::window {

/// Adds it in blocks of its own, after the cursor's.
void insert_markdown(QTextCursor& cursor, const QString& markdown);

}  // namespace parrotlet::window
