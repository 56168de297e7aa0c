// One reply, written a token at a time.
#pragma once

#include "engine/sample/decoder.h"
#include "engine/sample/sampler.h"
#include "engine/sample/text_stream.h"

namespace parrotlet {

class Generation {
public:
    /// An empty prompt starts a new document. The reply starts with `dictated`, which does not count towards its
    /// length.
    Generation(Decoder& decoder, const Tokenizer& tokenizer, const Prompt& prompt, const Sampling& sampling,
               Tokens dictated = {});

    /// Has the reply say how each token came about.
    void record_choices() { records_choices_ = true; }

    /// Reads and draws until soon after the deadline. Returns the text that this adds to the reply.
    std::string advance(gpu::Clock::time_point deadline);

    [[nodiscard]] bool finished() const { return reply_.stop != StopReason::cancelled; }
    [[nodiscard]] const Reply& reply() const { return reply_; }

private:
    std::string write_token();
    void update_speed();
    [[nodiscard]] std::string bytes_of(Token token) const;
    [[nodiscard]] Choice choice_among(const std::vector<float>& logits, Token taken) const;

    Decoder& decoder_;
    const Tokenizer& tokenizer_;
    size_t most_tokens_;
    Sampler sampler_;
    TextStream stream_;
    Tokens dictated_;
    bool records_choices_ = false;
    Reply reply_;
    gpu::Clock::time_point started_ = gpu::Clock::now();
};

}  // namespace parrotlet
