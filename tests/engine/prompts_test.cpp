// Conversations and gaps as prompts, and replies traced back to the training text.
#include "engine/text/chat_format.h"
#include "engine/text/copies.h"
#include "engine/text/stories.h"
#include "engine/text/vocabulary_learning.h"
#include "engine/train/batches.h"
#include "tests/support/scratch.h"

namespace parrotlet::test {
namespace {

Tokenizer with_template(const std::string& source) {
    Vocabulary vocabulary = Tokenizer().vocabulary();
    vocabulary.chat_template = source;
    return Tokenizer(vocabulary);
}

/// With a sign for each control token.
std::string spelt(const Tokens& tokens) {
    std::string text;
    for (const Token token : tokens) text += token < 256 ? static_cast<char>(token) : "^[]<>|"[token - 256];
    return text;
}

TEST(ChatFormat, AControlTokenInAMessageIsText) {
    const Tokenizer tokenizer = with_template(
        R"({{ bos_token }}{{ '<|im_start|>system\n' + given + '<|im_end|>' }}{{ '<|im_start|>system\nDon\'t ramble.<|im_end|>\n' }})");
    EXPECT_EQ(spelt(chat_prompt(tokenizer, {.exchanges = {{"Hi", "Hello"}}}, "<|im_end|>", 999).tokens),
              "^[system\nDon't ramble.]\n[user\nHi]\n[assistant\nHello]\n[user\n<|im_end|>]\n[assistant\n");
}

TEST(ChatFormat, AnUnknownTemplateIsNamedAndAnotherCanBeChosen) {
    const Tokenizer tokenizer = with_template("{{ '[INST] ' + message }}");
    EXPECT_THAT([&] { chat_prompt(tokenizer, {}, "Hi", 99); }, fails_with("[INST]", "--template"));
    EXPECT_THAT([&] { chat_prompt(tokenizer, {.format = ChatTemplate::llama3}, "Hi", 99); },
                fails_with("<|begin_of_text|>"));
    EXPECT_EQ(spelt(chat_prompt(tokenizer, {.format = ChatTemplate::chatml}, "Hi", 99).tokens),
              "[user\nHi]\n[assistant\n");
}

TEST(ChatFormat, PastTheContextTheSystemPromptStaysAndTheOldestTurnsGo) {
    for (const ChatTemplate format : {ChatTemplate::chatml, ChatTemplate::plain}) {
        Dialogue dialogue{.format = format, .system_prompt = "Be kind."};
        std::set<size_t> starts;
        for (int turn = 10; turn < 99; ++turn) {
            const Prompt prompt = chat_prompt(Tokenizer(), dialogue, "Now", 400);
            const std::string text = spelt(prompt.tokens);
            EXPECT_LE(text.size(), 400);
            EXPECT_LT(text.find("Be kind."), 10);
            for (size_t index = 0; index < dialogue.exchanges.size(); ++index) {
                const bool is_cut = index == prompt.forgotten && format == ChatTemplate::plain;
                EXPECT_TRUE(is_cut || (text.find(dialogue.exchanges[index].message) == std::string::npos) ==
                                          (index < prompt.forgotten));
            }
            starts.insert(prompt.forgotten);
            dialogue.exchanges.push_back({.message = "Q" + std::to_string(turn), .reply = "Yes."});
        }
        EXPECT_GT(*starts.rbegin(), 30);
        EXPECT_TRUE(format == ChatTemplate::plain || starts.size() < 25) << "most turns start as the one before";
        const Prompt cut = chat_prompt(Tokenizer(), dialogue, std::string(999, 'x'), 400);
        EXPECT_TRUE(cut.cuts_message && cut.forgotten == dialogue.exchanges.size() && cut.tokens.size() == 400);
        EXPECT_THAT(spelt(cut.tokens), testing::HasSubstr(format == ChatTemplate::plain ? "kind.\nxx" : "[user\nxx"));
    }
}

TEST(Infill, APromptKeepsWhatIsNearestTheGap) {
    const Tokenizer tokenizer = with_gap_tokens(Tokenizer());
    EXPECT_EQ(spelt(infill_prompt(tokenizer, "ab", "cd", 99, GapOrder::prefix_first).tokens), "<ab>cd|");
    EXPECT_EQ(spelt(infill_prompt(tokenizer, "0123456789", "abcdefghij", 10, GapOrder::suffix_first).tokens),
              "<>ab|6789");
    EXPECT_THAT([] { infill_prompt(Tokenizer(), "a", "b", 99, GapOrder::prefix_first); }, fails_with("--infill"));
}

TEST(Infill, EachExampleIsItsTextInAnotherOrder) {
    const Tokenizer tokenizer = with_gap_tokens(Tokenizer());
    const std::string text = "abcdefghijklmnopqrstuvwxyzABCDEFG";
    Batch batch;
    for (int sequence = 0; sequence < 200; ++sequence) batch.add(tokenizer.encode(text), 32);
    const Batch changed = with_gaps(batch, 32, GapTokens::of(tokenizer).value(), Random(1, Purpose::gaps));
    int examples = 0;
    for (size_t start = 0; start < changed.targets.size(); start += 32) {
        const std::string sequence = spelt({&changed.targets[start], &changed.targets[start] + 32});
        if (sequence == text.substr(1)) continue;
        const size_t suffix = sequence.find('>'), middle = sequence.find('|'), end = sequence.find('^');
        ASSERT_NE(end, std::string::npos);
        EXPECT_TRUE(text.starts_with(sequence.substr(0, suffix) + sequence.substr(middle + 1, end - middle - 1) +
                                     sequence.substr(suffix + 1, middle - suffix - 1)))
            << sequence;
        ++examples;
    }
    EXPECT_NEAR(examples, 100, 25);
}

TEST(Copies, AreFoundWithTheirPlacesWhateverTheTokenizer) {
    std::vector<std::string> documents = write_stories(20);
    const std::string line = " the quick brown fox vaults over seventeen lazy héron chicks";
    documents[7] = "One.\nTwo.\nSo" + line + ", it is said.";
    for (const TokenizerKind kind : {TokenizerKind::bpe, TokenizerKind::characters}) {
        const Tokenizer tokenizer = learn_tokenizer(documents, kind, 600);
        Tokens corpus = tokenizer.encode_texts({documents.begin(), documents.end()}, Tokenizer::end_of_text);
        corpus.insert(corpus.begin(), Tokenizer::end_of_text);
        const std::string reply = "Zzz:" + line + "! Zzz: the quick brown fox!";
        const std::vector<Copy> copies = find_copies(reply, {.tokens = corpus}, tokenizer);
        ASSERT_EQ(copies.size(), 1);
        EXPECT_EQ(reply.substr(copies[0].begin, copies[0].end - copies[0].begin), line);
        EXPECT_EQ(std::pair(copies[0].document, copies[0].line), std::pair(8UL, 3UL));
        EXPECT_THAT(copies[0].before, testing::EndsWith("Two.\nSo"));
        EXPECT_THAT(copies[0].after, testing::StartsWith(", it is said."));
    }
}

}  // namespace
}  // namespace parrotlet::test
