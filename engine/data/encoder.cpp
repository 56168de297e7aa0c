#include "engine/data/encoder.h"

#include "engine/error.h"

namespace parrotlet {

Encoder::Encoder(const Tokenizer& tokenizer, bool as_examples, Write write, std::stop_token stop)
    : tokenizer_(tokenizer), write_(std::move(write)), stop_(std::move(stop)) {
    if (as_examples) spelling_.emplace(tokenizer, resolve(ChatTemplate::own, tokenizer));
}

void Encoder::add(const Document& document) {
    const size_t first = pieces_.size();
    const bool is_new = !std::exchange(is_within_text_, document.goes_on);
    if (!document.messages.empty()) {
        if (!spelling_) fail("a run that learns from plain text cannot be validated on conversations");
        std::ranges::move(spelling_->lesson(document.messages), std::back_inserter(pieces_));
        ++size_.conversations;
    } else {
        // What comes in front teaches how a document starts.
        const Token end = tokenizer_.end_of_document();
        const Token beginning = tokenizer_.vocabulary().adds_beginning ? tokenizer_.encode_prompt("").front() : end;
        if (is_new && !spelling_ && size_.documents > 0 && beginning != end)
            pieces_.push_back({.control = end, .is_scored = true});
        if (is_new) pieces_.push_back({.control = beginning, .is_scored = true});
        pieces_.push_back({.text = document.text, .is_scored = true});
        if (spelling_ && !document.goes_on) pieces_.push_back({.control = end, .is_scored = true});
    }
    if (is_new) {
        ++size_.documents;
        starts_.emplace_back(first, !document.messages.empty());
    }
    waiting_bytes_ += document.bytes() + (pieces_.size() - first) * sizeof(Piece);
    if (waiting_bytes_ >= 8 << 20) flush();
}

TextSize Encoder::finish() {
    flush();
    end_example();
    for (size_t shorter = 0; const auto& [length, count] : counts_by_length_) {
        if (shorter * 50 < size_.conversations * 49) size_.long_conversation = length;
        shorter += count;
        size_.longest_conversation = length;
    }
    return size_;
}

void Encoder::end_example() {
    if (std::exchange(in_conversation_, false)) ++counts_by_length_[example_length_];
    example_length_ = 0;
}

void Encoder::flush() {
    constexpr Token between = -1;
    std::vector<std::string_view> texts;
    for (const Piece& piece : pieces_) {
        if (!piece.control) texts.emplace_back(piece.text);
    }
    const Tokens encoded = tokenizer_.encode_texts(texts, between, stop_);
    Tokens tokens;
    std::vector<Mark> marks;
    auto next = encoded.begin();
    auto start = starts_.begin();
    bool begins = false;
    for (size_t index = 0; index < pieces_.size(); ++index) {
        const Piece& piece = pieces_[index];
        if (start != starts_.end() && start->first == index) {
            end_example();
            in_conversation_ = (start++)->second;
            begins = true;
        }
        if (piece.control) {
            tokens.push_back(*piece.control);
        } else {
            const auto end = std::find(next, encoded.end(), between);
            tokens.insert(tokens.end(), next, end);
            next = end == encoded.end() ? end : end + 1;
        }
        const size_t count = tokens.size() - marks.size();
        marks.resize(tokens.size(), piece.is_scored ? Mark::scored : Mark::given);
        if (count > 0 && std::exchange(begins, false)) marks[marks.size() - count] = Mark::start;
        example_length_ += count;
        size_.given += piece.is_scored ? 0 : count;
        size_.bytes += piece.is_scored ? piece.text.size() : 0;
    }
    size_.tokens += tokens.size();
    if (!spelling_) marks.clear();
    write_({.tokens = tokens, .marks = marks});
    pieces_.clear();
    starts_.clear();
    waiting_bytes_ = 0;
}

}  // namespace parrotlet
