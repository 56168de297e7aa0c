#include "engine/sample/generation.h"

#include <cmath>
#include <random>

#include "engine/sample/sampler.h"

namespace parrotlet {

Generation::Generation(Decoder& decoder, const Tokenizer& tokenizer, const Tokens& prompt, Sampling sampling)
    : decoder_(decoder),
      tokenizer_(tokenizer),
      sampling_(std::move(sampling)),
      random_(sampling_.seed.value_or(std::random_device()()), Purpose::sampling),
      stream_(sampling_.stop_strings) {
    decoder_.start(prompt.empty() ? Tokens{Tokenizer::end_of_text} : prompt);
    if (sampling_.tokens == 0) reply_.stop = StopReason::length;
}

std::string Generation::advance() {
    if (!decoder_.advance()) return {};
    const Token token = draw();
    std::string text;
    if (token == Tokenizer::end_of_text || token == Tokenizer::end_of_turn) {
        reply_.stop = StopReason::end;
    } else {
        reply_.ids.push_back(token);
        decoder_.append(token);
        text = stream_.add(tokenizer_.bytes_of(token));
        if (reply_.ids.size() == sampling_.tokens) reply_.stop = StopReason::length;
        if (stream_.stopped()) reply_.stop = StopReason::string;
    }
    if (finished()) text += stream_.finish();
    reply_.text += text;
    return text;
}

Token Generation::draw() {
    std::vector<float> logits = decoder_.logits();
    if (sampling_.ignore_end) logits[Tokenizer::end_of_text] = logits[Tokenizer::end_of_turn] = -INFINITY;
    return draw_token(logits, sampling_, random_);
}

}  // namespace parrotlet
