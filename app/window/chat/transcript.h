// A conversation to read, with links under each reply for what can be done with it.
#pragma once

#include <QTextBrowser>

#include "engine/sample/sampling.h"
#include "engine/text/chat_format.h"
#include "engine/text/copies.h"

namespace parrotlet::window {

/// What the replies are coloured by.
enum class Lens : std::uint8_t { none, probabilities, copies };

struct Turn {
    Exchange exchange;
    bool is_being_written = false;
    bool shows_thoughts = false;
    std::vector<Choice> choices;
    std::optional<std::vector<Copy>> copies;
    size_t traced_copy = 0;  ///< The one whose source is shown.

    [[nodiscard]] bool lacks(Lens lens) const {
        return !is_being_written && !exchange.reply.empty() &&
               ((lens == Lens::probabilities && choices.empty()) || (lens == Lens::copies && !copies));
    }
};

class Transcript : public QTextBrowser {
    Q_OBJECT

public:
    Transcript();

    [[nodiscard]] const std::vector<Turn>& turns() const { return turns_; }
    [[nodiscard]] Lens lens() const { return lens_; }

    /// A model that does not converse continues each message, and its text is not Markdown.
    void set_turns(std::vector<Turn> turns, bool converses);
    /// Replaces one, or adds the next. The end stays in view, unless the reader has scrolled away from it.
    void set_turn(size_t index, Turn turn);
    void set_lens(Lens lens);
    /// Marks that the model no longer sees so many turns.
    void set_forgotten(size_t turns);
    [[nodiscard]] bool converses() const { return converses_; }

Q_SIGNALS:
    void edit_wanted(size_t turn);
    /// A new reply, which starts with these tokens.
    void reply_wanted(size_t turn, const Tokens& beginning);
    void examination_wanted(size_t turn);

protected:
    void changeEvent(QEvent* event) override;

private:
    void follow(const QUrl& link);
    void offer_alternatives(size_t turn, size_t place);
    void show_earlier_turns();
    void rewrite_all();
    void rewrite(size_t index);
    void write(QTextCursor& cursor, size_t index) const;

    std::vector<Turn> turns_;
    std::vector<int> starts_;  ///< Of each turn in the document. One block's end lies between each two.
    size_t first_shown_ = 0;   ///< Earlier turns join the document as the reader scrolls up to them.
    Lens lens_ = Lens::none;
    size_t forgotten_ = 0;
    bool converses_ = false;
    bool follows_end_ = true;
};

}  // namespace parrotlet::window
