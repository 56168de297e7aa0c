// Feeds tokens through a model with a KV cache, and gives the logits for the next one.
//
// With RoPE the cache is a ring. When it is full, each token takes the slot of the oldest one after the first four.
// Models lean on those four, so they stay, and their keys are turned to stand just before the rest.
// Learned positions cannot roll, so such a model reads the latest half of its context again instead.
#pragma once

#include <deque>
#include <map>

#include "engine/model/transformer.h"
#include "engine/text/token.h"

namespace parrotlet {

class Decoder {
public:
    /// Where the length of the text is known, the cache need not be as long as the model's context.
    explicit Decoder(const Model& model, size_t longest_text = std::numeric_limits<size_t>::max());

    /// Forgets everything, and queues a prompt. Of one longer than the context, only what the cache would keep is read.
    void start(TokenSpan prompt);
    void append(Token token) { waiting_.push_back(token); }

    /// Reads some of the queued tokens. Returns true once all are read.
    bool advance();
    [[nodiscard]] std::vector<float> logits() const { return logits_.read(); }

private:
    struct Reader {
        Pass pass;
        std::unique_ptr<gpu::Executable> program;
    };

    const Reader& reader_for(size_t count);
    void roll();
    void reread_latest_half();

    const Model& model_;
    size_t capacity_;
    size_t kept_first_;
    KvCache cache_;
    gpu::Tensor logits_;
    std::map<size_t, Reader> readers_;

    gpu::Tensor shift_;  ///< The angles by which the first keys are turned.
    std::unique_ptr<gpu::Executable> save_first_keys_;
    std::unique_ptr<gpu::Executable> turn_first_keys_;

    std::deque<Token> waiting_;
    Tokens window_;  ///< What the cache holds, until it rolls.
    size_t position_ = 0;
};

}  // namespace parrotlet
