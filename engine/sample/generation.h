// One reply, written a token at a time.
#pragma once

#include "engine/random.h"
#include "engine/sample/decoder.h"
#include "engine/sample/sampling.h"
#include "engine/sample/text_stream.h"
#include "engine/text/tokenizer.h"

namespace parrotlet {

class Generation {
public:
    /// An empty prompt starts a new document.
    Generation(Decoder& decoder, const Tokenizer& tokenizer, const Tokens& prompt, Sampling sampling);

    /// Reads and draws until soon after the deadline. Returns the text that this adds to the reply.
    std::string advance(gpu::Clock::time_point deadline);

    [[nodiscard]] bool finished() const { return reply_.stop != StopReason::cancelled; }
    [[nodiscard]] const Reply& reply() const { return reply_; }

private:
    std::string write_token();
    Token draw();

    Decoder& decoder_;
    const Tokenizer& tokenizer_;
    Sampling sampling_;
    Random random_;
    TextStream stream_;
    Tokens ends_;
    Tokens never_drawn_;
    Reply reply_;
    gpu::Clock::time_point started_ = gpu::Clock::now();
};

}  // namespace parrotlet
