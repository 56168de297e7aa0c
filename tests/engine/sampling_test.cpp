#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <numeric>

#include "engine/sample/sampler.h"
#include "engine/sample/text_stream.h"
#include "engine/text/utf8.h"
#include "tests/support/numbers.h"
#include "tests/support/scratch.h"

namespace parrotlet::test {
namespace {

/// Tokens a to d have the probabilities 0.1, 0.4, 0.2 and 0.3, and the others none.
std::vector<float> four_logits() {
    std::vector<float> logits(Tokenizer::base_size, -INFINITY);
    std::ranges::transform(std::array{0.1F, 0.4F, 0.2F, 0.3F}, &logits['a'], [](float p) { return std::log(p); });
    return logits;
}

/// With the stages that are on by default turned off.
Sampling only(const std::function<void(Sampling&)>& change) {
    Sampling sampling{.temperature = 1, .top_k = 0, .top_p = 1, .seed = 1};
    change(sampling);
    return sampling;
}
#define ONLY(...) only([](Sampling& s) { __VA_ARGS__; })

testing::AssertionResult weighs(const Sampling& sampling, std::vector<double> expected,
                                const std::string& history = {}) {
    const Tokenizer tokenizer;
    Candidates candidates = Sampler(sampling, tokenizer, {.tokens = tokenizer.encode(history)}).narrow(four_logits());
    std::vector<double> actual(Tokenizer::base_size);
    for (size_t place = 0; place < candidates.size(); ++place)
        actual[candidates.token(place)] = candidates.probabilities()[place];
    const double total = std::accumulate(expected.begin(), expected.end(), 0.0);
    for (double& weight : expected) weight /= total;
    return all_close(std::vector(&actual['a'], &actual['e']), expected, 1e-5);
}

TEST(Sampler, EachStageGivesWhatItsFormulaDoes) {
    EXPECT_TRUE(weighs(ONLY(s.temperature = 0.5), {1, 16, 4, 9}));
    EXPECT_TRUE(weighs(ONLY(s.top_k = 2), {0, 4, 0, 3}));
    EXPECT_TRUE(weighs(ONLY(s.top_p = 0.75), {0, 4, 2, 3}));
    EXPECT_TRUE(weighs(ONLY(s.min_p = 0.6), {0, 4, 0, 3}));
    // The entropy is 1.280 nats, and the surprises are 2.303, 0.916, 1.609 and 1.204.
    EXPECT_TRUE(weighs(ONLY(s.typical_p = 0.45), {0, 0, 2, 3}));
    // The logits' deviation is 0.521, and c lies 0.693 below b.
    EXPECT_TRUE(weighs(ONLY(s.top_n_sigma = 1.3), {0, 4, 0, 3}));
    EXPECT_TRUE(weighs(ONLY(s.top_n_sigma = 1.36), {0, 4, 2, 3}));
    EXPECT_TRUE(weighs(ONLY(s.xtc_probability = 1, s.xtc_threshold = 0.15), {1, 0, 2, 0}));
    EXPECT_TRUE(weighs(ONLY(s.xtc_probability = 1, s.xtc_threshold = 0.35), {1, 4, 2, 3}));
    EXPECT_TRUE(weighs(ONLY(s.logit_bias = parse_logit_bias("97+1.5, 98-INF")), {std::exp(1.5), 0, 2, 3}));
    const double coldness = 1 / (0.5 + std::pow(1.279854 / std::log(4), 2));
    EXPECT_TRUE(weighs(ONLY(s.dynatemp_range = 0.5, s.dynatemp_exponent = 2),
                       {1, std::pow(4, coldness), std::pow(2, coldness), std::pow(3, coldness)}));
    // Twice this surprise is 2 bits, which only b and d stay under.
    EXPECT_TRUE(weighs(ONLY(s.mirostat = 2, s.mirostat_tau = 1), {0, 4, 0, 3}));
}

TEST(Sampler, PenaltiesGoByTheRecentTokens) {
    EXPECT_TRUE(weighs(ONLY(s.repeat_penalty = 2, s.repeat_last_n = 3), {0.1, 0.16, 0.04, 0.3}, "dbcb"));
    EXPECT_TRUE(weighs(ONLY(s.frequency_penalty = std::log(2)), {1, 1, 1, 3}, "bcb"));
    EXPECT_TRUE(weighs(ONLY(s.presence_penalty = std::log(2)), {1, 2, 1, 3}, "bcb"));
}

TEST(Sampler, DryGrowsWithTheRepeatAndStopsAtABreaker) {
    const Sampling dry = ONLY(s.dry_multiplier = std::log(2), s.dry_base = 2, s.dry_breakers = {":", "<>"});
    EXPECT_TRUE(weighs(dry, {1, 1, 2, 1.5}, "xyzb yzd za xyz"));
    EXPECT_TRUE(weighs(dry, {1, 2, 2, 3}, "x:yzb x:yz"));
    EXPECT_TRUE(weighs(dry, {1, 4, 2, 3}, "x<>zb x<>z"));
}

TEST(Sampler, TheOrderOfStagesIsTheUsers) {
    EXPECT_TRUE(weighs(ONLY(s.temperature = 0.5, s.top_p = 0.75), {0, 16, 4, 9}));
    EXPECT_TRUE(
        weighs(ONLY(s.temperature = 0.5, s.top_p = 0.75, s.stages = parse_stages("Temp; top-p")), {0, 16, 0, 9}));
    EXPECT_THAT([] { parse_stages("top_k;top_q"); }, fails_with("top_q"));
    EXPECT_THAT([] { parse_logit_bias("12"); }, fails_with("signed"));
}

TEST(Sampler, EachSettingAtItsExtremeIsGreedy) {
    for (const Sampling& sampling : {ONLY(s.temperature = 0), ONLY(s.temperature = 1e-30), ONLY(s.top_k = 1),
                                     ONLY(s.top_p = 0), ONLY(s.min_p = 1)})
        EXPECT_TRUE(weighs(sampling, {0, 1, 0, 0}));
}

TEST(Sampler, DrawsAsOftenAsItShould) {
    constexpr int draws = 20'000;
    const Tokenizer tokenizer;
    Sampler sampler(ONLY(s.top_k = 0), tokenizer, {});
    std::vector<double> drawn(4);
    for (int draw = 0; draw < draws; ++draw) drawn.at(sampler.draw(sampler.narrow(four_logits())) - 'a') += 1.0 / draws;
    EXPECT_TRUE(all_close(drawn, std::vector{0.1, 0.4, 0.2, 0.3}, 0.03));
}

TEST(Sampler, MirostatHoldsTheSurpriseAtItsTarget) {
    const Tokenizer tokenizer;
    std::vector<float> zipf(tokenizer.size());
    for (size_t rank = 0; rank < zipf.size(); ++rank) zipf[rank] = -1.1F * std::log(static_cast<float>(rank + 1));
    for (const Sampling& sampling :
         {ONLY(s.mirostat = 1, s.mirostat_tau = 3), ONLY(s.mirostat = 2, s.mirostat_tau = 3)}) {
        Sampler sampler(sampling, tokenizer, {});
        double surprise = 0;
        for (int draw = 0; draw < 2000; ++draw) {
            Candidates candidates = sampler.narrow(zipf);
            surprise -= std::log2(candidates.probabilities()[sampler.draw(candidates)]) / 2000;
        }
        EXPECT_NEAR(surprise, 3, 0.05);
    }
}

TEST(Sampler, RefusesWhatLeavesNothingToDraw) {
    const Tokenizer tokenizer;
    std::vector<float> logits = four_logits();
    EXPECT_THAT([&] { Sampler({.grammar = R"(root ::= "z")"}, tokenizer, {}).narrow(logits); }, fails_with("no token"));
    logits[5] = NAN;
    EXPECT_THAT([&] { Sampler({.temperature = 0}, tokenizer, {}).narrow(logits); }, fails_with("not finite"));
}

RC_GTEST_PROP(Candidates, TheLikeliestAreTheStartOfAFullSort,
              (const std::vector<std::int8_t>& values, std::uint8_t count)) {
    const std::vector<float> logits(values.begin(), values.end());
    std::vector<size_t> sorted(logits.size());
    std::iota(sorted.begin(), sorted.end(), 0);
    std::ranges::stable_sort(sorted, std::greater(), [&](size_t place) { return logits[place]; });
    sorted.resize(std::min<size_t>(sorted.size(), count % 20 + 1));
    RC_ASSERT(likeliest(logits, count % 20 + 1) == sorted);
}

TEST(TextStream, HoldsBackACharacterUntilItIsWhole) {
    TextStream stream({});
    EXPECT_EQ(stream.add("a\xF0\x9F"), "a");
    EXPECT_EQ(stream.add("\xA6"), "");
    EXPECT_EQ(stream.add("\x9C!\xC3"), "🦜!");
    EXPECT_EQ(stream.finish(), "");
}

RC_GTEST_PROP(TextStream, GivesTheSameTextHoweverItIsCut, (const std::vector<std::string>& pieces)) {
    TextStream stream({});
    std::string whole;
    std::string streamed;
    for (const std::string& piece : pieces) {
        const std::string released = stream.add(piece);
        RC_ASSERT(released == repair_utf8(released));
        whole += piece;
        streamed += released;
    }
    RC_ASSERT(streamed + stream.add(".") + stream.finish() == repair_utf8(whole + "."));
}

RC_GTEST_PROP(TextStream, EndsJustBeforeAStopString, ()) {
    const auto word = rc::gen::resize(4, rc::gen::container<std::string>(rc::gen::element('a', 'b')));
    const std::string stop = *rc::gen::nonEmpty(word);
    TextStream stream({stop});
    std::string whole;
    std::string streamed;
    for (const std::string& piece : *rc::gen::container<std::vector<std::string>>(word)) {
        whole += piece;
        if (!stream.stopped()) streamed += stream.add(piece);
    }
    RC_ASSERT(stream.stopped() == (whole.find(stop) != std::string::npos));
    RC_ASSERT(streamed + stream.finish() == whole.substr(0, whole.find(stop)));
}

}  // namespace
}  // namespace parrotlet::test
