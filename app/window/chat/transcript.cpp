#include "app/window/chat/transcript.h"

#include <QAbstractTextDocumentLayout>
#include <QClipboard>
#include <QGuiApplication>
#include <QMenu>
#include <QScrollBar>
#include <QTextBlock>

#include "app/window/chat/markdown.h"
#include "app/window/strings.h"
#include "app/window/theme.h"
#include "engine/sample/text_stream.h"

namespace parrotlet::window {
namespace {

constexpr size_t turns_at_once = 20;

QString percent(float probability) {
    return probability < 0.001 ? Transcript::tr("under 0.1%") : decimal(100 * probability, 1) + '%';
}

/// Writes one turn.
class Pen {
public:
    Pen(QTextCursor& cursor, size_t turn) : cursor_(cursor), turn_(turn) {}

    void block(int gap_above) {
        QTextBlockFormat format;
        format.setLineHeight(118, QTextBlockFormat::ProportionalHeight);
        format.setTopMargin(gap_above);
        std::exchange(is_first_, false) ? cursor_.setBlockFormat(format) : cursor_.insertBlock(format, {});
    }

    void text(QString words, const QTextCharFormat& format = {}) {
        cursor_.insertText(words.replace('\n', QChar::LineSeparator), format);
    }
    void note(const QString& words) { text(words, faint()); }
    void link(const QString& words, const char* action) {
        text(words, linked(faint(), action));
        note("    ");
    }

    void message(const std::string& message) {
        QTextCharFormat format;
        format.setForeground(colours().accent);
        format.setFontWeight(QFont::DemiBold);
        text(to_qt(message), format);
    }

    void answer(const Turn& turn) {
        const Thinking parts = split_thinking(turn.exchange.reply);
        if (!parts.thoughts.empty()) {
            block(6);
            const bool is_thinking = turn.is_being_written && parts.answer.empty();
            link((turn.shows_thoughts ? "▾ " : "▸ ") +
                     (is_thinking ? Transcript::tr("Thinking…") : Transcript::tr("Thoughts")),
                 "thoughts");
            if (turn.shows_thoughts) note('\n' + to_qt(parts.thoughts));
        }
        insert_markdown(cursor_, to_qt(parts.answer));
    }

    void choices(const Turn& turn) {
        TextStream stream({});
        std::string_view left = turn.exchange.reply;  // A stop string is among the tokens, but not in the reply.
        for (size_t place = 0; place < turn.choices.size(); ++place) {
            const Option& taken = turn.choices[place].taken;
            const std::string piece = stream.add(taken.bytes).substr(0, left.size());
            left.remove_prefix(piece.size());
            QTextCharFormat format =
                linked(tinted(colours().of_series(1), 0.55F * (1 - std::sqrt(taken.probability))), "token", place);
            format.setToolTip(percent(taken.probability));
            text(to_qt(piece), format);
        }
        text(to_qt(left));  // What follows a gap.
    }

    void copies(const std::string& reply, const std::vector<Copy>& copies, size_t traced) {
        const auto marked = [&](size_t place) {
            return tinted(colours().of_series(0), place == traced ? 0.45F : 0.2F);
        };
        const auto words_of = [&](const Copy& copy) { return reply.substr(copy.begin, copy.end - copy.begin); };
        size_t done = 0;
        size_t copied = 0;
        for (size_t place = 0; place < copies.size(); done = copies[place++].end) {
            text(to_qt(reply.substr(done, copies[place].begin - done)));
            text(to_qt(words_of(copies[place])), linked(marked(place), "source", place));
            copied += copies[place].end - copies[place].begin;
        }
        text(to_qt(reply.substr(done)));
        block(8);
        if (copies.empty()) {
            note(Transcript::tr("Learned: no stretch of %1 letters stands word for word in the training text.")
                     .arg(shortest_copy));
            return;
        }
        const Copy& copy = copies.at(traced);
        const auto in_a_line = [](const std::string& words) { return to_qt(words).replace('\n', ' '); };
        note(Transcript::tr("%1% is copied. Stretch %2 of %3 is from document %4, line %5:\n…")
                 .arg(whole_number(100 * copied / reply.size()), whole_number(traced + 1), whole_number(copies.size()),
                      whole_number(copy.document), whole_number(copy.line)) +
             in_a_line(copy.before));
        QTextCharFormat format = faint();
        format.merge(tinted(colours().of_series(0), 0.2F));
        text(in_a_line(words_of(copy)), format);
        note(in_a_line(copy.after) + "…");
    }

private:
    [[nodiscard]] QTextCharFormat faint() const {
        QTextCharFormat format;
        format.setForeground(colours().faint_text);
        format.setFontPointSize(0.9 * cursor_.document()->defaultFont().pointSizeF());
        return format;
    }
    static QTextCharFormat tinted(QColor colour, float strength) {
        colour.setAlphaF(strength);
        QTextCharFormat format;
        format.setBackground(colour);
        return format;
    }
    [[nodiscard]] QTextCharFormat linked(QTextCharFormat format, const char* action, size_t place = 0) const {
        format.setAnchor(true);
        format.setAnchorHref(QString("%1:%2/%3").arg(action).arg(turn_).arg(place));
        return format;
    }

    QTextCursor& cursor_;
    size_t turn_;
    bool is_first_ = true;
};

}  // namespace

Transcript::Transcript() {
    setOpenLinks(false);
    setUndoRedoEnabled(false);
    setTextInteractionFlags(Qt::TextBrowserInteraction | Qt::TextSelectableByKeyboard);
    document()->setDocumentMargin(0);
    document()->setIndentWidth(24);
    QScrollBar* bar = verticalScrollBar();
    connect(bar, &QScrollBar::actionTriggered, this,
            [this, bar] { follows_end_ = bar->sliderPosition() == bar->maximum(); });
    connect(bar, &QScrollBar::rangeChanged, this, [this, bar] {
        if (follows_end_) bar->setValue(bar->maximum());
    });
    connect(bar, &QScrollBar::valueChanged, this, &Transcript::show_earlier_turns, Qt::QueuedConnection);
    connect(this, &QTextBrowser::anchorClicked, this, &Transcript::follow);
}

void Transcript::set_turns(std::vector<Turn> turns, bool converses) {
    turns_ = std::move(turns);
    converses_ = converses;
    forgotten_ = 0;
    follows_end_ = true;
    rewrite_all();
}

void Transcript::set_turn(size_t index, Turn turn) {
    if (index == turns_.size()) {
        follows_end_ = true;
        QTextCursor end(document());
        end.movePosition(QTextCursor::End);
        if (index > 0) end.insertBlock();
        starts_.push_back(end.position());
        turns_.emplace_back();
    }
    turns_.at(index) = std::move(turn);
    rewrite(index);
}

void Transcript::set_lens(Lens lens) {
    lens_ = lens;
    rewrite_all();
}

void Transcript::set_forgotten(size_t turns) {
    const size_t before = std::exchange(forgotten_, turns);
    for (const size_t marked : {before, turns}) {
        if (before != turns && marked < turns_.size()) rewrite(marked);
    }
}

void Transcript::changeEvent(QEvent* event) {
    if (event->type() == QEvent::PaletteChange) rewrite_all();
    QTextBrowser::changeEvent(event);
}

void Transcript::follow(const QUrl& link) {
    const QString action = link.scheme();
    const size_t index = link.path().section('/', 0, 0).toULongLong();
    const size_t place = link.path().section('/', 1).toULongLong();
    if (index >= turns_.size()) return;
    Turn& turn = turns_[index];
    if (action == "copy") {
        QGuiApplication::clipboard()->setText(to_qt(converses_ ? std::string(split_thinking(turn.exchange.reply).answer)
                                                               : turn.exchange.message + turn.exchange.reply));
    } else if (action == "thoughts") {
        turn.shows_thoughts = !turn.shows_thoughts;
        rewrite(index);
    } else if (action == "source") {
        turn.traced_copy = place;
        rewrite(index);
    } else if (action == "edit") {
        Q_EMIT edit_wanted(index);
    } else if (action == "regenerate") {
        Q_EMIT reply_wanted(index, {});
    } else if (action == "examine") {
        Q_EMIT examination_wanted(index);
    } else {
        offer_alternatives(index, place);
    }
}

void Transcript::offer_alternatives(size_t turn, size_t place) {
    const std::vector<Choice>& choices = turns_[turn].choices;
    if (place >= choices.size()) return;
    Tokens before;
    for (size_t earlier = 0; earlier < place; ++earlier) before.push_back(choices[earlier].taken.token);
    std::vector<Option> options = choices[place].likeliest;
    const Option& taken = choices[place].taken;
    if (std::ranges::count(options, taken.token, &Option::token) == 0) options.push_back(taken);

    auto* menu = new QMenu(this);
    menu->setObjectName("alternatives");
    menu->setAttribute(Qt::WA_DeleteOnClose);
    menu->addAction(tr("Continue from"))->setEnabled(false);
    for (const Option& option : options) {
        const QString shown =
            option.bytes.empty()
                ? tr("(the end)")
                : "“" + to_qt(option.bytes).replace('&', "&&").replace('\n', "↵").replace('\t', "⇥") + "”";
        QAction* action = menu->addAction(shown + '\t' + percent(option.probability));
        action->setCheckable(option.token == taken.token);
        action->setChecked(true);
        Tokens beginning = before;
        beginning.push_back(option.token);
        connect(action, &QAction::triggered, this, [this, turn, beginning] { Q_EMIT reply_wanted(turn, beginning); });
    }
    menu->popup(underMouse() ? QCursor::pos() : viewport()->mapToGlobal(cursorRect().bottomLeft()));
}

void Transcript::show_earlier_turns() {
    QScrollBar* bar = verticalScrollBar();
    if (first_shown_ == 0 || bar->value() > viewport()->height()) return;
    const size_t former_first = first_shown_;
    QTextCursor whole(document());
    whole.beginEditBlock();
    while (first_shown_ > 0 && former_first - first_shown_ < turns_at_once) {
        QTextCursor(document()).insertBlock();
        for (size_t later = first_shown_; later < starts_.size(); ++later) ++starts_[later];
        rewrite(--first_shown_);
    }
    whole.endEditBlock();
    const qreal added =
        document()->documentLayout()->blockBoundingRect(document()->findBlock(starts_[former_first])).top();
    bar->setValue(bar->value() + static_cast<int>(added));
}

void Transcript::rewrite_all() {
    const int position = verticalScrollBar()->value();
    if (follows_end_) first_shown_ = turns_.size() - std::min(turns_.size(), 2 * turns_at_once);
    starts_.assign(turns_.size(), 0);
    document()->clear();
    QTextCursor cursor(document());
    cursor.beginEditBlock();
    for (size_t index = first_shown_; index < turns_.size(); ++index) {
        if (index > first_shown_) cursor.insertBlock();
        starts_[index] = cursor.position();
        write(cursor, index);
    }
    cursor.endEditBlock();
    verticalScrollBar()->setValue(follows_end_ ? verticalScrollBar()->maximum() : position);
}

void Transcript::rewrite(size_t index) {
    if (index < first_shown_) return;
    const int end = (index + 1 < starts_.size() ? starts_[index + 1] : document()->characterCount()) - 1;
    QTextCursor cursor(document());
    cursor.beginEditBlock();
    cursor.setPosition(starts_[index]);
    cursor.setPosition(end, QTextCursor::KeepAnchor);
    cursor.removeSelectedText();
    write(cursor, index);
    for (size_t later = index + 1; later < starts_.size(); ++later) starts_[later] += cursor.position() - end;
    cursor.endEditBlock();
    if (follows_end_) verticalScrollBar()->setValue(verticalScrollBar()->maximum());
}

void Transcript::write(QTextCursor& cursor, size_t index) const {
    const Turn& turn = turns_[index];
    const std::string& reply = turn.exchange.reply;
    Pen pen(cursor, index);
    pen.block(18);
    if (index == forgotten_ && index > 0) {
        pen.note(tr("↑ The model's context is full, so it no longer sees what is above."));
        pen.block(18);
    }
    pen.message(turn.exchange.message);

    const bool is_coloured = lens_ != Lens::none && !turn.lacks(lens_) && !turn.is_being_written && !reply.empty();
    if (is_coloured) {
        if (converses_) pen.block(6);
        lens_ == Lens::copies ? pen.copies(reply, turn.copies.value_or(std::vector<Copy>()), turn.traced_copy)
                              : pen.choices(turn);
    } else if (converses_) {
        pen.answer(turn);
    } else {
        pen.text(to_qt(reply));
    }

    pen.block(4);
    if (turn.is_being_written) return;
    pen.link(tr("Copy"), "copy");
    pen.link(tr("Edit"), "edit");
    pen.link(tr("Regenerate"), "regenerate");
    if (turn.lacks(lens_))
        pen.link(lens_ == Lens::copies ? tr("Look for copies") : tr("Show probabilities"), "examine");
}

}  // namespace parrotlet::window
