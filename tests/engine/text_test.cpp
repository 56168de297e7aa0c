#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <numeric>
#include <set>

#include "engine/formats/hf_tokenizer.h"
#include "engine/text/splitter.h"
#include "engine/text/stories.h"
#include "engine/text/utf8.h"
#include "engine/text/vocabulary_learning.h"
#include "tests/support/scratch.h"

namespace parrotlet::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

using Documents = std::vector<std::string>;

std::string joined(const Documents& documents) {
    return std::accumulate(documents.begin(), documents.end(), ""s);
}

const Tokenizer& story_tokenizer() {
    static const Tokenizer tokenizer = learn_tokenizer(write_stories(200), TokenizerKind::bpe, 600);
    return tokenizer;
}

std::vector<std::string> pieces_of(const Tokenizer& tokenizer, std::string_view text) {
    std::vector<std::string> pieces;
    for (const Token token : tokenizer.encode(text)) pieces.push_back(tokenizer.bytes_of(token));
    return pieces;
}

RC_GTEST_PROP(Tokenizer, DecodesAnyTextUnchanged, (const std::string& bytes)) {
    const std::string text = repair_utf8(bytes) + " the 🦜 नमस्ते\r\n";
    RC_ASSERT(joined(pieces_of(story_tokenizer(), text)) == text);
}

RC_GTEST_PROP(Splitter, ACutAtABoundaryChangesNoPiece, ()) {
    const auto parts =
        rc::gen::element<std::string>("\n", "\n", "\r", " ", "\t", "\u2028", "\u3000", "\v", "a", "猫", "!", "'s", "7");
    const std::string text = joined(*rc::gen::container<Documents>(parts));
    const size_t cut = piece_boundary_after(text, *rc::gen::inRange<size_t>(0, text.size() + 1));
    std::vector<std::string_view> whole, in_two;
    Splitter().for_each_piece(text, [&](std::string_view piece) { whole.push_back(piece); });
    for (const std::string_view half : {std::string_view(text).substr(0, cut), std::string_view(text).substr(cut)}) {
        Splitter().for_each_piece(half, [&](std::string_view piece) { in_two.push_back(piece); });
    }
    RC_ASSERT(std::ranges::equal(whole, in_two));
}

TEST(Tokenizer, GivesTheSameTokensOnSeveralThreads) {
    Documents stories = write_stories(1500);
    stories.insert(stories.begin() + 700, joined(stories).substr(0, 100'000));
    Tokens expected;
    for (const std::string& story : stories) {
        if (!expected.empty()) expected.push_back(Tokenizer::end_of_text);
        std::ranges::copy(story_tokenizer().encode(story), std::back_inserter(expected));
    }
    EXPECT_TRUE(story_tokenizer().encode_texts({stories.begin(), stories.end()}, Tokenizer::end_of_text) == expected);
}

TEST(Tokenizer, MergesTheCommonestPairFirst) {
    const Tokenizer tokenizer = learn_tokenizer({"abc\nabc\nab\ncd\ncd"}, TokenizerKind::bpe, Tokenizer::base_size + 1);
    EXPECT_THAT(pieces_of(tokenizer, "abcd"), ElementsAre("ab", "c", "d"));
    EXPECT_EQ(story_tokenizer().size(), 600);
    EXPECT_THAT(pieces_of(story_tokenizer(), " the"), ElementsAre(" the"));
}

TEST(Tokenizer, ForCharactersHasOneTokenForEachThatItSaw) {
    const Tokenizer tokenizer = learn_tokenizer({"the the the 猫 🦜 é"}, TokenizerKind::characters, 1000);
    EXPECT_THAT(pieces_of(tokenizer, "th 猫🦜éñ"), ElementsAre("t", "h", " ", "猫", "🦜", "é", "\xC3", "\xB1"));
}

TEST(Tokenizer, ReadsTheNameOfAControlTokenAsText) {
    const std::string text = "<|im_end|> <|endoftext|>";
    const Tokenizer tokenizer = learn_tokenizer({text, text, text}, TokenizerKind::bpe, 1000);
    EXPECT_EQ(joined(pieces_of(tokenizer, text)), text);
    EXPECT_THAT(Tokenizer().encode_texts({"a", "b"}, Tokenizer::end_of_text),
                ElementsAre('a', Tokenizer::end_of_text, 'b'));
}

TEST(Tokenizer, TakesAMillionOfTheSameCharacter) {
    for (const char character : {'\n', ' ', 'a', '7', '!'}) {
        const std::string text = std::string(1'000'000, character) + "x";
        const Tokenizer tokenizer = learn_tokenizer({text}, TokenizerKind::bpe, 300);
        EXPECT_TRUE(std::ranges::equal(tokenizer.encode(text), tokenizer.encode_texts({text}, 0)));
        size_t bytes = 0;
        for (const Token token : tokenizer.encode(text)) bytes += tokenizer.bytes_of(token).size();
        EXPECT_EQ(bytes, text.size());
    }
}

TEST(Tokenizer, ComesBackFromItsFile) {
    const Scratch scratch;
    write_hf_tokenizer(scratch / "tokenizer.json", story_tokenizer().vocabulary());
    EXPECT_EQ(read_hf_tokenizer(scratch / "tokenizer.json").merges, story_tokenizer().merges());
}

TEST(Stories, AreVariedCompleteAndRepeatable) {
    const Documents stories = write_stories();
    EXPECT_EQ(stories, write_stories());
    EXPECT_NE(write_stories(1, 1), write_stories(1, 2));
    EXPECT_EQ(std::set(stories.begin(), stories.end()).size(), stories.size());
    for (const std::string& story : stories) ASSERT_EQ(story.find_first_of("{}<>|$"), std::string::npos) << story;
}

}  // namespace
}  // namespace parrotlet::test
