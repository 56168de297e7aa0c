// Feeds tokens through a model with a KV cache, and gives the logits for the next one.
//
// The cache grows with the text, up to the model's context. With RoPE it is then a ring, in which each token takes the
// slot of the oldest one after the first four. Models lean on those four, so they stay, and their keys are turned to
// stand just before the rest. Learned positions cannot roll, so such a model reads the latest half of its context
// again.
#pragma once

#include <deque>
#include <map>

#include "engine/model/transformer.h"
#include "engine/text/token.h"

namespace parrotlet {

class Decoder {
public:
    explicit Decoder(const Model& model);

    /// Queues a prompt in place of all before it, and returns how many of its tokens must be read. A frozen model does
    /// not read again what the cache starts with. Of a prompt longer than the context, only what would be kept is read.
    size_t start(TokenSpan prompt);
    void append(Token token) { waiting_.push_back(token); }

    /// Returns true once the device has all the queued tokens, or false soon after the deadline.
    bool advance(gpu::Clock::time_point deadline = gpu::Clock::time_point::max());
    [[nodiscard]] std::vector<float> logits() const { return logits_.read(); }

    /// The tokens that the cache has room for.
    [[nodiscard]] size_t capacity() const { return capacity_; }

private:
    /// The program for a batch of one size.
    struct Reader {
        Pass pass;
        std::unique_ptr<gpu::Executable> program;
    };

    void begin_batch();
    void make_room(size_t tokens);
    const Reader& reader_for(size_t count);
    void roll();
    void reread_latest_half();

    const Model& model_;
    size_t context_;
    size_t kept_first_;
    size_t largest_batch_;
    size_t capacity_ = 0;
    KvCache cache_;
    gpu::Tensor logits_;
    std::map<size_t, Reader> readers_;

    gpu::Tensor shift_;  ///< The angles by which the first keys are turned.
    std::unique_ptr<gpu::Executable> turn_first_keys_;

    std::deque<Token> waiting_;
    Tokens window_;          ///< What the cache holds, until it rolls.
    size_t position_ = 0;    ///< Like the window, it counts a batch from its beginning.
    size_t unfinished_ = 0;  ///< The size of a batch that has begun and not ended.
};

}  // namespace parrotlet
