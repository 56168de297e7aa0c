// Turns a stream of documents into a stream of tokens, a few megabytes at a time.
#pragma once

#include "engine/data/source.h"
#include "engine/text/chat_format.h"
#include "engine/text/marks.h"
#include "engine/train/settings.h"

namespace parrotlet {

class Encoder {
public:
    using Write = std::function<void(MarkedText)>;

    /// With `as_examples`, each document stands alone and the tokens have marks. Otherwise they are running text.
    Encoder(const Tokenizer& tokenizer, bool as_examples, Write write, std::stop_token stop = {});

    void add(const Document& document);
    TextSize finish();

private:
    void flush();
    void end_example();

    const Tokenizer& tokenizer_;
    std::optional<Spelling> spelling_;  ///< For examples.
    Write write_;
    std::stop_token stop_;
    std::vector<Piece> pieces_;
    size_t waiting_bytes_ = 0;
    bool is_within_text_ = false;
    TextSize size_;
    size_t example_length_ = 0;                    ///< So far, if it is a conversation.
    std::map<size_t, size_t> counts_by_length_;    ///< Of conversations.
    std::vector<std::pair<size_t, bool>> starts_;  ///< Each waiting example's first piece, and if it is a conversation.
    bool in_conversation_ = false;
};

}  // namespace parrotlet
