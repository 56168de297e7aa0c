#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "engine/sample/sampler.h"
#include "engine/sample/text_stream.h"
#include "engine/text/utf8.h"
#include "tests/support/numbers.h"
#include "tests/support/scratch.h"

namespace parrotlet::test {
namespace {

/// How often each of four tokens is drawn, whose probabilities are 0.1, 0.4, 0.2 and 0.3.
std::vector<double> shares(const Sampling& sampling) {
    constexpr int draws = 40'000;
    const std::vector logits{std::log(0.1F), std::log(0.4F), std::log(0.2F), std::log(0.3F)};
    Random random(1, Purpose::sampling);
    std::vector<double> drawn(logits.size());
    for (int draw = 0; draw < draws; ++draw) drawn.at(draw_token(logits, sampling, random)) += 1.0 / draws;
    return drawn;
}

TEST(Sampler, DrawsAsOftenAsItShould) {
    constexpr double noise = 0.02;
    EXPECT_TRUE(all_close(shares({.temperature = 1, .top_k = 0, .top_p = 1}), std::vector{0.1, 0.4, 0.2, 0.3}, noise));
    EXPECT_TRUE(all_close(shares({.temperature = 0.5, .top_p = 1}),
                          std::vector{1 / 30.0, 16 / 30.0, 4 / 30.0, 9 / 30.0}, noise));
    EXPECT_TRUE(
        all_close(shares({.temperature = 1, .top_k = 2, .top_p = 1}), std::vector{0.0, 4 / 7.0, 0.0, 3 / 7.0}, noise));
    EXPECT_TRUE(
        all_close(shares({.temperature = 1, .top_p = 0.75}), std::vector{0.0, 4 / 9.0, 2 / 9.0, 3 / 9.0}, noise));
}

TEST(Sampler, EachSettingAtItsExtremeIsGreedy) {
    for (const Sampling& sampling : {Sampling{.temperature = 0}, {.temperature = 1e-30}, {.top_k = 1}, {.top_p = 0}}) {
        EXPECT_TRUE(all_close(shares(sampling), std::vector{0, 1, 0, 0}, 1e-9));
    }
}

TEST(Sampler, RefusesPredictionsThatAreNotNumbers) {
    Random random(1, Purpose::sampling);
    EXPECT_THAT([&] { draw_token(std::vector{1.0F, NAN}, {.temperature = 0}, random); }, fails_with("not finite"));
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
