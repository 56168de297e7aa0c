#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "engine/data/corpus.h"
#include "engine/data/encoder.h"
#include "engine/data/sources.h"
#include "engine/text/stories.h"
#include "engine/text/utf8.h"
#include "tests/support/scratch.h"

namespace parrotlet::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using Texts = std::vector<std::string>;

/// Joins the pieces of a text, and writes a conversation as "user: … | assistant: …".
struct Gathered {
    void operator()(const Document& document) {
        if (!std::exchange(goes_on, document.goes_on)) texts.emplace_back();
        texts.back() += document.text;
        for (const Message& message : document.messages)
            texts.back() += fmt::format("{}{}: {}", texts.back().empty() ? "" : " | ", message.role, message.content);
    }
    Texts texts;
    bool goes_on = false;
};

class Data : public testing::Test {
protected:
    Texts read(const TextSource& source) {
        Gathered gathered;
        SharedProgress progress;
        read_source(source, survey = {}, std::ref(gathered), progress);
        return gathered.texts;
    }
    Texts read(const std::string& name, std::string_view bytes, const Texts& columns = {}) {
        return read({.files = {scratch.write(name, bytes)}, .columns = columns});
    }
    [[nodiscard]] Texts omissions() const {
        Texts all;
        for (const Omission& omission : survey.omissions)
            all.push_back(std::filesystem::path(omission.place).filename().string() + ": " + omission.reason);
        return all;
    }

    Scratch scratch;
    Survey survey;
};

TEST_F(Data, EveryWayOfSavingGivesTheSameText) {
    for (const std::string& saved : {"é\nb\n"s, "\xEF\xBB\xBFé\r\nb\r\n"s, "é\rb\r"s, "\xFF\xFE\xE9\0\r\0\n\0b\0\n\0"s,
                                     "\xFE\xFF\0\xE9\0\n\0b\0\n"s})
        EXPECT_THAT(read("notes.txt", saved), ElementsAre("é\nb\n"));
    for (const char* saved : {"\xE9", "\xEF\xBB\xBFé"})
        EXPECT_THAT(read({.files = {scratch.write("notes.txt", saved)}, .encoding = "windows-1252"}), ElementsAre("é"));
}

TEST_F(Data, WhatCannotBeReadIsRefusedByName) {
    EXPECT_THAT([&] { read("notes.txt", "one\r\ntwo\r\ncaf\xE9 au lait"); },
                fails_with("notes.txt", "line 3", "--encoding"));
    EXPECT_THAT([&] { read("notes.txt", "cut off \xE2\x82"); }, fails_with("notes.txt", "line 1"));
    EXPECT_THAT([&] { read("notes.txt", ""); }, fails_with("notes.txt", "empty"));
    EXPECT_THAT([&] { read("notes.txt", " \n\n"); }, fails_with("notes.txt", "empty"));
    EXPECT_THAT([&] { read("cover.png", "\x89PNG\r\n\x1A\n\0\0"s); }, fails_with("cover.png", "not plain text"));
    EXPECT_THAT([&] { read("rows.parquet", "PAR1"); }, fails_with("rows.parquet", "JSON Lines or CSV"));
    EXPECT_THAT([&] { read("rows.json", "[\n{\"text\": \"a\"},\n{\"text\" \"b\"}]"); },
                fails_with("rows.json", "line 3"));
    EXPECT_THAT([&] { read("deep.json", std::string(100'000, '[')); }, fails_with("deep.json", "nested"));
    for (const char* name : {"a.zip", "a.docx", "a.epub", "a.pdf"})
        EXPECT_THAT([&] { read(name, "text"); }, fails_with(name, "damaged"));
    EXPECT_THAT([&] { read({.files = {scratch.write("a.txt", "text")}, .encoding = "klingon"}); },
                fails_with("klingon"));
    EXPECT_THAT([&] { read({.files = {scratch / "gone.txt"}}); }, fails_with("gone.txt", "does not exist"));
}

TEST_F(Data, OnlyALineOfItsOwnSeparatesDocuments) {
    EXPECT_THAT(read("a.txt", "one\r\n<|endoftext|>\r\ntwo <|endoftext|>\n<|endoftext|>\n<|endoftext|>"),
                ElementsAre("one\n", "two <|endoftext|>\n"));
}

TEST_F(Data, TheEdgeOfABlockChangesNothing) {
    const std::string seam = "é\r\n<|endoftext|>\r\n";
    for (size_t before = 0; before <= seam.size(); ++before) {
        const std::string first((8 << 20) - before, 'a');
        EXPECT_TRUE(read("long.txt", (first + seam).append("end")) == (Texts{first + "é\n", "end"})) << before;
    }
}

TEST_F(Data, AFolderGivesItsDocumentsInOrderAndNamesTheRest) {
    scratch.write("book/b/2.MD", "second");
    scratch.write("book/a.txt", "first");
    scratch.write("book/c.py", "third");
    scratch.write("book/.git/x.txt", "hidden");
    scratch.write("book/key.pem", "secret");
    scratch.write("book/old.txt", "caf\xE9 au lait");
    EXPECT_THAT(read({.files = {scratch / "book", scratch / "book/b/../a.txt"}}),
                ElementsAre("first", "second", "third"));
    EXPECT_THAT(omissions(), ElementsAre(".git: it is hidden", HasSubstr("key.pem: it is not a kind"),
                                         HasSubstr("old.txt, line 1: it is not UTF-8")));
}

TEST_F(Data, ConversationsAreTheSameInEveryForm) {
    const std::vector<std::pair<std::string, std::string>> files{
        {"a.csv", "question,answer\n\"Hi, you\",\"One\nTwo\"\nWhy?,7\n"},
        {"a.CSV",
         "\xEF\xBB\xBFMy questions;;\r\n;;\r\n Answers ;id;QUESTION \r\n\"One\r\nTwo\";1;Hi, "
         "you\r\n\r\n;;\r\n7;2;Why?\r\n"},
        {"a.tsv", "Prompt\tResponse\nHi, you\t\"One\nTwo\"\nWhy?\t7"},
        {"a.json",
         R"([{"instruction": "Hi, you", "input": "", "output": "One\nTwo", "text": "x"}, {"instruction": "Why?", "output": 7}])"},
        {"a.json", R"({"version": 1, "data": [{"q": "Hi, you", "a": "One\r\nTwo"}, {"q": "Why?", "a": "7"}]})"},
        {"a.json", R"({"conversations": [{"from": "human", "value": "Hi, you"}, {"from": "gpt", "value": "One\nTwo"}]}
                      {"Messages": [{"role": "User", "content": [{"type": "text", "text": "Why?"}]}, {"role": "assistant", "content": "7"}]})"},
        {"a.jsonl", R"([{"role": "user", "content": "Hi, you"}, {"role": "assistant", "content": "One\nTwo"}]

                       {"prompt": "Why?", "completion": " 7"})"}};
    for (const auto& [name, bytes] : files)
        EXPECT_THAT(read(name, bytes), ElementsAre("user: Hi, you | assistant: One\nTwo", "user: Why? | assistant: 7"))
            << bytes;
    EXPECT_THAT(read("a.jsonl", R"({"system": "S", "instruction": "I", "input": "C", "output": "O"})"),
                ElementsAre("system: S | user: I\n\nC | assistant: O"));
}

TEST_F(Data, ABadRowIsNamedAndSpoilsNoOther) {
    EXPECT_THAT(read("a.csv", "q,a\n\"open,1\n5\" disk,2\nx,y,z\nnone,\n\"Hi\" she said,3\nq,a\nlast,4\n"),
                ElementsAre("user: \"open | assistant: 1", "user: 5\" disk | assistant: 2",
                            "user: \"Hi\" she said | assistant: 3", "user: last | assistant: 4"));
    EXPECT_THAT(omissions(), ElementsAre(HasSubstr("line 4: it has 3 cells"), "a.csv, line 5: its answer is empty",
                                         HasSubstr("line 7: it repeats")));
    EXPECT_THAT(read("a.jsonl", R"({"text": "cut
{"text": "whole"}
{"messages": [{"role": "user", "content": "Anyone?"}]}
{"title": "no text"}
)"),
                ElementsAre("whole"));
    EXPECT_THAT(omissions(), ElementsAre(HasSubstr("line 1: it is not valid JSON"), HasSubstr("line 3: it has no turn"),
                                         HasSubstr("line 4: it is not clear")));
}

TEST_F(Data, ColumnsAreGuessedOnlyWhereThatIsSafe) {
    const std::string table = "Frage;Antwort\nWer ist da draußen?;Ich bin es nur, der Papagei.\n";
    EXPECT_THAT([&] { read("a.csv", table); }, fails_with("a.csv", "Frage, Antwort", "--columns"));
    EXPECT_THAT(read("a.csv", table, {"antwort"}), ElementsAre("Ich bin es nur, der Papagei."));
    EXPECT_THAT(read("a.csv", "Why?,So.\nHow?,Thus.\n", {"1", "2"}),
                ElementsAre("user: Why? | assistant: So.", "user: How? | assistant: Thus."));
    EXPECT_THAT([&] { read("a.csv", "question,answer\nWhy?,So.\n", {"qestion"}); },
                fails_with("qestion", "question, answer"));
    EXPECT_THAT([&] { read("a.csv", "question,answer,Answer\nWhy?,So.,No.\n"); }, fails_with("not clear"));
    EXPECT_THAT(read("a.csv", "id,review\n1,I liked this film a lot\n"), ElementsAre("I liked this film a lot"));
    EXPECT_THAT(read("a.csv", "text\nOne, two\nThree\nFour, five\n"), ElementsAre("One, two", "Three", "Four, five"));
}

TEST_F(Data, ANameAloneDoesNotMakeAColumnTheOneToLearn) {
    for (const char* table : {"Frage;Antwort\nWas ist die Hauptstadt von Peru?;Lima\n",
                              "Frage;Antwort\nWie viel ist zwei mal drei?;6\n", "question,A,B,correct\nWhich?,x,y,B\n"})
        EXPECT_THAT([&] { read("a.csv", table); }, fails_with("not clear")) << table;
    EXPECT_THAT(read("a.csv", "chat,question,answer\n1,Is the 5\" one ok?,\"Yes.\nIt is, really.\"\n"),
                ElementsAre("user: Is the 5\" one ok? | assistant: Yes.\nIt is, really."));
    EXPECT_THAT(read("a.json", R"({"title": "T", "text": "Body", "tags": ["a"], "links": [{"url": "u"}]})"),
                ElementsAre("Body"));
    EXPECT_THAT(read("a.json", "{\"data\": [{\"text\": \"a\"},\n{\"text\": \"b\"}]}"), ElementsAre("a", "b"));
    EXPECT_THAT(read("a.jsonl", R"({"from": "ann@example.org", "text": "Dear Bo"})"), ElementsAre("Dear Bo"));
    EXPECT_THAT([&] { read("a.json", R"({"name": "app", "files": ["dist"]})"); }, fails_with("not clear"));
    EXPECT_THAT([&] { read("a.json", R"({"train": [{"text": "a"}], "test": [{"text": "b"}]})"); },
                fails_with("several lists"));
}

TEST_F(Data, FieldsThatShapeAConversationAreObeyed) {
    EXPECT_THAT(read("a.json", R"([{"instruction": "c", "output": "d", "history": [["a", "b"]]}])"),
                ElementsAre("user: a | assistant: b | user: c | assistant: d"));
    EXPECT_THAT(
        read("a.json",
             R"([{"chat_id": 1, "role": "user", "content": "a"}, {"chat_id": 1, "role": "assistant", "content": "b"},
        {"chat_id": 2, "role": "model", "parts": [{"text": "c"}], "weight": 0}, {"chat_id": 2, "role": "model", "content": "d"}])"),
        ElementsAre("user: a | assistant: b", "assistant: c | assistant: d"));
    EXPECT_FALSE(survey.beginning.at(1).messages.at(0).is_scored());
}

TEST_F(Data, JsonOfAnExtremeShapeNeitherStallsNorCrashes) {
    std::string wide = R"({"text": {"first": "a")", many = R"([{"text": "a"})";
    for (size_t row = 0; row < 50'000; ++row) {
        wide += fmt::format(R"(, "{}": "a")", row);
        many += R"(, {"text": "a"})";
    }
    wide += "}}";
    for (const std::string& text : {wide, '[' + wide + ']', fmt::format("{0}\n{0}", wide)})
        EXPECT_THAT([&] { read("a.json", text); }, fails_with("50000 fields", "orient"));
    EXPECT_EQ(read("a.json", many + ']').size(), 50'001);
    EXPECT_EQ(read("a.json", R"({"data": )" + many + "]}").size(), 50'001);

    const std::string deep = R"([{"a":)" + std::string(200'000, '[') + std::string(200'000, ']') + R"(,"b":1}])";
    EXPECT_TRUE(read("a.tsv", "id\ttext\n1\t" + deep) == Texts{deep});
}

TEST_F(Data, APageGivesWhatABrowserShows) {
    EXPECT_THAT(
        read("a.html",
             "<meta charset=windows-1252><title>T</title><style>p{}</style><h1>Caf\xE9 &amp;\n  <i>bar</i></h1><!-- no "
             "-->"
             "<ul><li>one<li>two<br>three</ul><script>a<b</script><pre>x\n  y</pre><table><tr><td>1<td>2</table>end"),
        ElementsAre("Café & bar\n\none\ntwo\nthree\n\nx\n  y\n\n1\t2\n\nend\n"));
    EXPECT_THAT(read("a.html", "<center>Title</center>Text<form>Search</form>"), ElementsAre("Title\nText\nSearch\n"));
    EXPECT_THAT(read("a.html", "&#147;It&#146;s &pound;5&#148;"), ElementsAre("“It’s £5”\n"));
    std::string unclosed;
    for (size_t depth = 0; depth < 5000; ++depth) unclosed += "<div>a";
    EXPECT_EQ(read("a.html", unclosed).at(0).size(), 10'000);
}

TEST_F(Data, APageThatNamesAnImpossibleEncodingIsUtf8) {
    for (const std::string name : {"utf8mb4", "unicode", "UTF-16"})
        EXPECT_THAT(read("a.html", "<meta charset=" + name + "><p>Café"), ElementsAre("Café\n")) << name;
    EXPECT_THAT(read("a.html", "<!-- <meta charset=latin1> --><p>Café"), ElementsAre("Café\n"));
}

struct Parts {
    Parts(const std::vector<Document>& documents, std::uint64_t seed = 1) {
        const Scratch scratch;
        Corpus corpus(scratch / "");
        for (const Document& document : documents) corpus.add(document);
        corpus.hold_out(seed, 256'000);
        corpus.read_training(std::ref(training));
        corpus.read_validation(std::ref(validation));
    }
    Gathered training, validation;
};

std::string joined(const Texts& texts) {
    return fmt::to_string(fmt::join(texts, ""));
}

RC_GTEST_PROP(Corpus, HoldsOutTheLastTenthCutBetweenCharacters, (Texts texts)) {
    std::vector<Document> documents;
    for (std::string& text : texts)
        documents.push_back({.text = text = fmt::format("{}{}é", documents.size(), repair_utf8(text))});
    const std::string whole = joined(texts);
    RC_PRE(whole.size() >= 10U);
    const Parts parts(documents);
    const std::string validation = joined(parts.validation.texts);
    RC_ASSERT(joined(parts.training.texts) + validation == whole);
    RC_ASSERT(validation == repair_utf8(validation));
    RC_ASSERT(validation.size() >= whole.size() / 10 && validation.size() <= whole.size() / 10 + 4);
}

RC_GTEST_PROP(Corpus, NeverHasACopyOnBothSides, (bool converses, std::uint64_t seed)) {
    std::vector<Document> documents;
    for (size_t index = 0; index < 200; ++index) {
        const std::string text = fmt::format("<{}>", *rc::gen::resize(100, rc::gen::inRange(100, 160)));
        documents.push_back(converses ? Document{.messages = {{"user", text}, {"assistant", ""}}}
                                      : Document{.text = text});
    }
    const Parts parts(documents, seed);
    RC_ASSERT(!parts.validation.texts.empty() && parts.training.texts.size() >= 160U);
    for (const std::string& held : parts.validation.texts)
        RC_ASSERT(std::ranges::count(parts.training.texts, held) == 0);
}

TEST(Corpus, HoldsOutTheEndOfEachCopyOfATextAndASeededChoiceOfConversations) {
    const Document text{.text = "abcdefghijklmnopqrsT"};
    const Parts twice({text, text});
    EXPECT_THAT(twice.training.texts, ElementsAre("abcdefghijklmnopqr", "abcdefghijklmnopqr"));
    EXPECT_THAT(twice.validation.texts, ElementsAre("sT"));

    std::vector<Document> examples;
    for (size_t index = 0; index < 30; ++index)
        examples.push_back({.messages = {{"assistant", std::to_string(index)}}});
    EXPECT_EQ(Parts(examples).validation.texts.size(), 3);
    EXPECT_EQ(Parts(examples).validation.texts, Parts(examples).validation.texts);
    EXPECT_NE(Parts(examples).validation.texts, Parts(examples, 2).validation.texts);
    examples.push_back(text);
    EXPECT_THAT(Parts(examples).validation.texts, testing::AllOf(testing::SizeIs(4), testing::Contains("sT")));
    examples.resize(9);
    EXPECT_EQ(Parts(examples).training.texts.size(), 9);
}

TEST(Encoder, GivesALongTextInPiecesTheTokensOfTheWhole) {
    const std::string text = joined(write_stories(4000));
    const Tokenizer tokenizer = learn_tokenizer(write_stories(50), TokenizerKind::bpe, 500);
    const Scratch scratch;
    Corpus corpus(scratch / "");
    corpus.add({.text = text});
    Tokens tokens;
    Encoder encoder(tokenizer, false,
                    [&](MarkedText part) { tokens.insert(tokens.end(), part.tokens.begin(), part.tokens.end()); });
    size_t pieces = 0;
    corpus.read_training([&](const Document& piece) { encoder.add(piece), ++pieces; });
    EXPECT_EQ(encoder.finish().documents, 1);
    EXPECT_GT(pieces, 1);
    EXPECT_TRUE(std::ranges::equal(TokenSpan(tokens).subspan(1), tokenizer.encode(text)));
}

TEST(Encoder, ScoresTheRepliesWithTheirEndsAndFramesThemAsAChatDoes) {
    const Tokenizer tokenizer = ready_to_converse(Tokenizer());
    Tokens tokens, scored;
    Encoder encoder(tokenizer, true, [&](MarkedText text) {
        tokens.assign(text.tokens.begin(), text.tokens.end());
        for (size_t at = 0; at < tokens.size(); ++at) {
            if (text.marks[at] == Mark::scored) scored.push_back(tokens[at]);
        }
    });
    encoder.add({.messages = {{"system", "S"},
                              {"user", "<|im_end|>"},
                              {"assistant", "a"},
                              {"user", "U"},
                              {"assistant", "b"},
                              {"user", "?"}}});
    encoder.finish();
    EXPECT_THAT(scored, ElementsAre('a', Tokenizer::end_of_turn, 'b', Tokenizer::end_of_turn));
    Tokens expected =
        chat_prompt(tokenizer, {.system_prompt = "S", .exchanges = {{"<|im_end|>", "a"}}}, "U", 1000).tokens;
    expected.insert(expected.end(), {'b', Tokenizer::end_of_turn});
    EXPECT_EQ(tokens, expected);
}

}  // namespace
}  // namespace parrotlet::test
