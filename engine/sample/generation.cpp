#include "engine/sample/generation.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "engine/real.h"
#include "engine/sample/sampler.h"

namespace parrotlet {

Generation::Generation(Decoder& decoder, const Tokenizer& tokenizer, const Tokens& prompt, Sampling sampling)
    : decoder_(decoder),
      tokenizer_(tokenizer),
      sampling_(std::move(sampling)),
      random_(sampling_.seed.value_or(std::random_device()()), Purpose::sampling),
      stream_(sampling_.stop_strings) {
    reply_.speed.tokens_read = decoder_.start(prompt.empty() ? tokenizer.encode_prompt("") : prompt);
    const Vocabulary& vocabulary = tokenizer.vocabulary();
    ends_ = vocabulary.ends;
    std::ranges::copy(sampling_.further_ends, std::back_inserter(ends_));
    if (sampling_.ignore_end) never_drawn_ = ends_;
    for (size_t id = 0; id < tokenizer.size(); ++id) {
        if (vocabulary.entries[id].kind == Vocabulary::Kind::unused) never_drawn_.push_back(static_cast<Token>(id));
    }
    if (sampling_.tokens == 0) reply_.stop = StopReason::length;
}

std::string Generation::advance(gpu::Clock::time_point deadline) {
    std::string text;
    while (!finished() && decoder_.advance(deadline)) {
        text += write_token();
        if (gpu::Clock::now() >= deadline) break;
    }
    return text;
}

std::string Generation::write_token() {
    const Token token = draw();
    const double seconds = gpu::seconds_since(started_);
    if (reply_.ids.empty()) {
        reply_.speed.seconds_to_start = seconds;
    } else {
        reply_.speed.tokens_per_second = real(reply_.ids.size()) / (seconds - reply_.speed.seconds_to_start);
    }

    std::string text;
    if (std::ranges::count(ends_, token) != 0) {
        reply_.stop = StopReason::end;
    } else {
        text = stream_.add(tokenizer_.bytes_after(reply_.ids.empty() ? token : reply_.ids.back(), token));
        reply_.ids.push_back(token);
        decoder_.append(token);
        if (reply_.ids.size() == sampling_.tokens) reply_.stop = StopReason::length;
        if (stream_.stopped()) reply_.stop = StopReason::string;
    }
    if (finished()) text += stream_.finish();
    reply_.text += text;
    return text;
}

Token Generation::draw() {
    std::vector<float> logits = decoder_.logits();
    for (const Token token : never_drawn_) logits[token] = -INFINITY;
    return draw_token(logits, sampling_, random_);
}

}  // namespace parrotlet
