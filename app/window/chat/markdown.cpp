#include "app/window/chat/markdown.h"

#include <QFontDatabase>
#include <QRegularExpression>
#include <QTextBlock>
#include <QTextDocumentFragment>

#include "app/window/theme.h"

namespace parrotlet::window {
namespace {

/// A link becomes its text and its address, and an image its address. Their titles go, as a tooltip takes HTML.
void disarm(QTextDocument& document) {
    struct Armed {
        int start, end;
        QString text;
    };
    std::vector<Armed> all;
    for (QTextBlock block = document.begin(); block.isValid(); block = block.next()) {
        for (auto each = block.begin(); !each.atEnd(); ++each) {
            const QTextFragment fragment = each.fragment();
            const QTextCharFormat format = fragment.charFormat();
            if (!format.isImageFormat() && !format.isAnchor()) continue;
            const QString address = format.isImageFormat() ? format.toImageFormat().name() : format.anchorHref();
            QString text = fragment.text();
            if (format.isImageFormat() || address.endsWith(text)) {
                text = address;
            } else if (!address.isEmpty()) {
                text += " (" + address + ')';
            }
            all.push_back({.start = fragment.position(), .end = fragment.position() + fragment.length(), .text = text});
        }
    }
    for (; !all.empty(); all.pop_back()) {
        QTextCursor cursor(&document);
        cursor.setPosition(all.back().start);
        cursor.setPosition(all.back().end, QTextCursor::KeepAnchor);
        cursor.insertText(all.back().text, {});
    }
}

/// Markdown would join the lines of a poem, and take the stars and backslashes out of JSON.
QString as_it_was_meant(const QString& text) {
    static const QRegularExpression json(R"(^(\{|\[\s*[-\d"{\[\]]|".*"$))");
    static const QRegularExpression fence(R"(^\s*(```|~~~))");
    static const QRegularExpression stands_alone(R"(^\s*+(#|[-=*_\s]*$|.*\|)|^(    |\t))");
    static const QRegularExpression starts_a_block(R"(^\s*([-*+>]|\d+[.)])(\s|$))");
    const QStringList lines = text.split('\n');
    if (text.contains(json) && !text.contains("](")) return "    " + lines.join("\n    ");
    QString joined;
    for (bool is_fenced = false, goes_on = false; const QString& line : lines) {
        const bool is_prose = !is_fenced && !line.contains(fence) && !line.contains(stands_alone);
        joined +=
            (goes_on && is_prose && !line.contains(starts_a_block) ? QChar(QChar::LineSeparator) : QChar('\n')) + line;
        goes_on = is_prose;
        is_fenced ^= line.contains(fence);
    }
    return joined;
}

void restyle(QTextDocument& document) {
    for (QTextBlock block = document.begin(); block.isValid(); block = block.next()) {
        QTextBlockFormat format = block.blockFormat();
        const bool is_code = format.hasProperty(QTextFormat::BlockCodeLanguage);
        format.setLineHeight(is_code ? 100 : 118, QTextBlockFormat::ProportionalHeight);
        format.setNonBreakableLines(false);
        if (is_code) format.setBackground(colours().window);
        QTextCursor cursor(block);
        cursor.setBlockFormat(format);
        QTextCharFormat code;
        code.setFontFamilies({QFontDatabase::systemFont(QFontDatabase::FixedFont).family()});
        cursor.movePosition(QTextCursor::EndOfBlock, QTextCursor::KeepAnchor);
        if (is_code) cursor.mergeCharFormat(code);
    }
}

}  // namespace

void insert_markdown(QTextCursor& cursor, const QString& markdown) {
    QTextDocument document;
    document.setDefaultFont(cursor.document()->defaultFont());
    // A fragment's first block joins the cursor's and loses its format, so that one is left empty.
    document.setMarkdown(
        "x\n\n" + as_it_was_meant(markdown),
        QTextDocument::MarkdownFeatures(QTextDocument::MarkdownDialectGitHub) | QTextDocument::MarkdownNoHTML);
    QTextCursor(&document).deleteChar();
    disarm(document);
    restyle(document);
    cursor.insertFragment(QTextDocumentFragment(&document));
}

}  // namespace parrotlet::window
