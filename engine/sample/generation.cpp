#include "engine/sample/generation.h"

#include "engine/error.h"
#include "engine/real.h"

namespace parrotlet {

Generation::Generation(Decoder& decoder, const Tokenizer& tokenizer, const Prompt& prompt, const Sampling& sampling,
                       Tokens dictated)
    : decoder_(decoder),
      tokenizer_(tokenizer),
      most_tokens_(sampling.tokens + dictated.size()),
      sampler_(sampling, tokenizer, prompt),
      stream_(sampling.stop_strings),
      dictated_(std::move(dictated)) {
    reply_.speed.tokens_read = decoder_.start(prompt.tokens.empty() ? tokenizer.encode_prompt("") : prompt.tokens);
    if (sampler_.is_complete()) reply_.stop = StopReason::end;
    if (most_tokens_ == 0) reply_.stop = StopReason::length;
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
    std::vector<float> logits = decoder_.logits();
    const std::vector<float> recorded = records_choices_ ? logits : std::vector<float>();
    const size_t index = reply_.ids.size();
    Candidates candidates = sampler_.narrow(std::move(logits));
    const Token token = index < dictated_.size() ? dictated_[index] : sampler_.draw(std::move(candidates));
    if (std::cmp_greater_equal(token, tokenizer_.size())) fail("the model has no token {}", token);
    update_speed();

    std::string text;
    if (sampler_.is_end(token)) {
        reply_.stop = StopReason::end;
    } else {
        if (records_choices_) reply_.choices.push_back(choice_among(recorded, token));
        text = stream_.add(bytes_of(token));
        reply_.ids.push_back(token);
        sampler_.accept(token);
        decoder_.append(token);
        if (reply_.ids.size() >= most_tokens_) reply_.stop = StopReason::length;
        if (sampler_.is_complete()) reply_.stop = StopReason::end;
        if (stream_.stopped()) reply_.stop = StopReason::string;
    }
    reply_.breaks_grammar = reply_.stop == StopReason::length && !sampler_.may_end();
    if (finished()) text += stream_.finish();
    reply_.text += text;
    return text;
}

void Generation::update_speed() {
    const double seconds = gpu::seconds_since(started_);
    if (reply_.ids.empty()) {
        reply_.speed.seconds_to_start = seconds;
    } else {
        reply_.speed.tokens_per_second = real(reply_.ids.size()) / (seconds - reply_.speed.seconds_to_start);
    }
}

std::string Generation::bytes_of(Token token) const {
    return sampler_.is_end(token) ? "" : tokenizer_.bytes_after(reply_.ids.empty() ? token : reply_.ids.back(), token);
}

Choice Generation::choice_among(const std::vector<float>& logits, Token taken) const {
    Candidates all(logits);
    const std::span<const float> probabilities = all.probabilities();
    const auto option = [&](Token token) {
        return Option{.token = token, .bytes = bytes_of(token), .probability = probabilities[token]};
    };
    Choice choice{.taken = option(taken)};
    for (const size_t place : likeliest(logits, 6)) choice.likeliest.push_back(option(static_cast<Token>(place)));
    return choice;
}

}  // namespace parrotlet
