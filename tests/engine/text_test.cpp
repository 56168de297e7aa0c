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

class TextFiles : public testing::Test {
protected:
    Documents read(std::string_view bytes, const std::string& encoding = {}) {
        return read_corpus({.files = {scratch.write("notes.txt", bytes)}, .encoding = encoding}).documents;
    }

    Scratch scratch;
};

TEST_F(TextFiles, EveryWayOfSavingGivesTheSameText) {
    for (const std::string& saved : {"é\nb\n"s, "\xEF\xBB\xBFé\r\nb\r\n"s, "é\rb\r"s, "\xFF\xFE\xE9\0\r\0\n\0b\0\n\0"s,
                                     "\xFE\xFF\0\xE9\0\n\0b\0\n"s}) {
        EXPECT_THAT(read(saved), ElementsAre("é\nb\n"));
    }
    EXPECT_THAT(read("\xE9\nb\n", "windows-1252"), ElementsAre("é\nb\n"));
    EXPECT_THAT(read("\xEF\xBB\xBFé", "windows-1252"), ElementsAre("é"));
}

TEST_F(TextFiles, WhatCannotBeReadIsRefusedByName) {
    EXPECT_THAT([&] { read("one\r\ntwo\r\ncaf\xE9 au lait"); }, fails_with("notes.txt", "line 3", "--encoding"));
    EXPECT_THAT([&] { read("cut off \xE2\x82"); }, fails_with("notes.txt", "line 1"));
    EXPECT_THAT([&] { read(""); }, fails_with("notes.txt", "empty"));
    EXPECT_THAT([&] { read(" \n\n"); }, fails_with("notes.txt", "empty"));
    EXPECT_THAT([&] { read("\x89PNG\r\n\x1A\n\0\0"s); }, fails_with("notes.txt", "not plain text"));
    EXPECT_THAT([&] { read("text", "klingon"); }, fails_with("klingon"));
    EXPECT_THAT([&] { read_corpus({.files = {scratch / "gone.txt"}}); }, fails_with("gone.txt", "does not exist"));
}

TEST_F(TextFiles, OnlyALineOfItsOwnSeparatesDocuments) {
    EXPECT_THAT(read("one\r\n<|endoftext|>\r\ntwo <|endoftext|>\n<|endoftext|>\n<|endoftext|>"),
                ElementsAre("one\n", "two <|endoftext|>\n"));
}

TEST_F(TextFiles, AFolderGivesItsTextInOrderAndNamesTheRest) {
    scratch.write("book/b/2.MD", "second");
    scratch.write("book/a.txt", "first");
    scratch.write("book/.git/x.txt", "hidden");
    const std::string picture = scratch.write("book/cover.png", "picture");
    const Corpus corpus = read_corpus({.files = {scratch / "book"}});
    EXPECT_THAT(corpus.documents, ElementsAre("first", "second"));
    EXPECT_THAT(corpus.skipped, ElementsAre(picture));
    EXPECT_EQ(read_corpus({.files = {scratch / "book", scratch / "book/b/../a.txt"}}).documents, corpus.documents);
}

std::string joined(const Documents& documents) {
    return std::accumulate(documents.begin(), documents.end(), ""s);
}

RC_GTEST_PROP(Validation, IsTheLastTenthCutBetweenCharacters, (Documents documents)) {
    for (std::string& document : documents) document = repair_utf8(document) + "é";
    const std::string whole = joined(documents);
    RC_PRE(whole.size() >= 10U);
    const std::string validation = joined(take_validation(documents));
    RC_ASSERT(joined(documents) + validation == whole);
    RC_ASSERT(validation == repair_utf8(validation));
    RC_ASSERT(validation.size() >= whole.size() / 10);
    RC_ASSERT(validation.size() <= whole.size() / 10 + 4);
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
    EXPECT_TRUE(story_tokenizer().encode_documents(stories) == expected);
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
    EXPECT_THAT(Tokenizer().encode_documents(Documents{"a", "b"}), ElementsAre('a', Tokenizer::end_of_text, 'b'));
}

TEST(Tokenizer, TakesAMillionOfTheSameCharacter) {
    for (const char character : {'\n', ' ', 'a', '7', '!'}) {
        const std::string text = std::string(1'000'000, character) + "x";
        const Tokenizer tokenizer = learn_tokenizer({text}, TokenizerKind::bpe, 300);
        EXPECT_TRUE(std::ranges::equal(tokenizer.encode(text), tokenizer.encode_documents(Documents{text})));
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
