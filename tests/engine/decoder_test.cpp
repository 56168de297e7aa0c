#include "engine/sample/decoder.h"

#include "tests/engine/small_models.h"
#include "tests/support/devices.h"
#include "tests/support/numbers.h"

namespace parrotlet::test {
namespace {

std::vector<float> next_logits(Decoder& decoder) {
    decoder.advance();
    return decoder.logits();
}

/// From a full pass in f32 on the CPU.
std::vector<float> expected_logits(const Model& model, TokenSpan first, TokenSpan rest = {}) {
    Model reference(device_for(Target::cpu), model.config(), gpu::DataType::f32);
    reference.set_weights(model.master().read());
    Tokens tokens(first.begin(), first.end());
    tokens.insert(tokens.end(), rest.begin(), rest.end());
    const std::vector<float> logits = all_logits(reference, tokens);
    return {logits.end() - static_cast<std::ptrdiff_t>(model.config().vocabulary), logits.end()};
}

Model frozen(const Model& model) {
    return {model.device(), model.config(), model.precision(), weights_of(model)};
}

class Decoding : public OnEachDevice {};
RUN_ON_EACH_DEVICE(Decoding);

TEST_P(Decoding, EqualsTheFullPass) {
    for (const Architecture architecture : all_architectures) {
        const Model model = random_model(device(), small_config(architecture, 80), precision());
        const Tokens text = random_tokens(80);
        Decoder decoder(model);
        for (const size_t prompt : {75, 1}) {
            decoder.start(TokenSpan(text).first(prompt));
            for (size_t read = prompt; read < prompt + 5; ++read) {
                EXPECT_TRUE(all_close(next_logits(decoder), expected_logits(model, TokenSpan(text).first(read)),
                                      2 * tolerance()))
                    << name_of(architecture) << " after " << read;
                decoder.append(text[read]);
            }
        }
    }
}

TEST_P(Decoding, TheCacheGrowsWithTheTextAndKeepsIt) {
    const Model model = random_model(device(), small_config(Architecture::llama, 1 << 20), precision());
    const Tokens tokens = random_tokens(390);
    const TokenSpan text = tokens;
    Decoder decoder(model);
    EXPECT_EQ(decoder.capacity(), 0);
    size_t read = 0;
    for (const size_t length : {100, 256, 257, 390}) {
        for (; read < length; ++read) decoder.append(text[read]);
        EXPECT_TRUE(all_close(next_logits(decoder), expected_logits(model, text.first(length)), 2 * tolerance()))
            << length;
        EXPECT_LE(decoder.capacity(), length + 256);
    }
}

TEST_P(Decoding, AFrozenModelReadsOnlyWhatIsNew) {
    const Model live = random_model(device(), small_config(Architecture::qwen3, 40), precision());
    const Model model = frozen(live);
    Tokens text = random_tokens(45);
    Decoder decoder(model);
    const auto tokens_read_of = [&](size_t length) {
        const TokenSpan prompt = TokenSpan(text).first(length);
        const size_t read = decoder.start(prompt);
        EXPECT_TRUE(all_close(next_logits(decoder), expected_logits(live, prompt), 2 * tolerance())) << length;
        return read;
    };
    EXPECT_EQ(tokens_read_of(20), 20);
    EXPECT_EQ(tokens_read_of(30), 10) << "a later turn";
    EXPECT_EQ(tokens_read_of(25), 1) << "a regeneration";
    text[12] = (text[12] + 1) % 37;
    EXPECT_EQ(tokens_read_of(40), 28) << "an edit";
    decoder.append(0);
    decoder.advance();
    EXPECT_EQ(tokens_read_of(30), 30) << "once the cache has rolled";

    Decoder changing(live);
    for (size_t turn = 0; turn < 2; ++turn, changing.advance()) EXPECT_EQ(changing.start(TokenSpan(text).first(9)), 9);
}

/// On the CPU, each call with a deadline that has passed runs one op.
TEST(Decoder, AnyOrderOfPromptsAndInterruptionsGivesTheLogitsOfTheLast) {
    const Model live =
        random_model(device_for(Target::cpu), small_config(Architecture::llama, 300), gpu::DataType::f32);
    const Model model = frozen(live);
    Decoder decoder(model);
    Random random(3, Purpose::sampling);
    Tokens text = random_tokens(300);
    for (size_t round = 0; round < 100; ++round) {
        text[random.below(300)] = static_cast<Token>(random.below(37));
        const TokenSpan prompt = TokenSpan(text).first(1 + random.below(300));
        decoder.start(prompt);
        for (size_t ops = random.below(60); ops > 0; --ops) decoder.advance({});
        if (random.below(2) == 0) continue;
        ASSERT_TRUE(all_close(next_logits(decoder), expected_logits(live, prompt), 1e-4)) << "round " << round;
    }
}

/// With one layer attending, a token's key depends on that token alone. The cache must then act like a text of just
/// the tokens that it keeps.
TEST_P(Decoding, ARollingCacheAttendsToTheFirstFourAndTheLatest) {
    for (const std::string silenced : {"blocks.0.attention_out.weight", "blocks.1.attention_out.weight"}) {
        Model model = random_model(device(), small_config(Architecture::qwen3), precision());
        const Parameter& projection = *std::ranges::find(model.layout().parameters, silenced, &Parameter::name);
        projection.in(model.master()).write(std::vector<float>(projection.size()));
        model.round_weights();

        const size_t context = model.config().context;
        const Tokens tokens = random_tokens(45);
        const TokenSpan text = tokens;
        Decoder decoder(model);
        decoder.start(text.first(context));
        for (size_t read = context; read < text.size(); ++read) {
            EXPECT_TRUE(all_close(next_logits(decoder),
                                  expected_logits(model, text.first(4), text.first(read).last(context - 4)),
                                  2 * tolerance()))
                << "after " << read;
            decoder.append(text[read]);
        }
    }
}

TEST_P(Decoding, ALongPromptKeepsItsBeginningAndItsEnd) {
    const Model model = random_model(device(), small_config(Architecture::llama), precision());
    const Tokens text = random_tokens(500);
    Decoder decoder(model);
    decoder.start(text);
    EXPECT_TRUE(all_close(next_logits(decoder),
                          expected_logits(model, TokenSpan(text).first(4), TokenSpan(text).last(7)), 2 * tolerance()));
}

TEST_P(Decoding, LearnedPositionsAndWindowsReadTheLatestHalfAgain) {
    for (const Architecture architecture : {Architecture::gpt2, Architecture::gpt_oss}) {
        const Model model = random_model(device(), small_config(architecture, 10), precision());
        const Tokens text = random_tokens(30);
        Decoder decoder(model);
        decoder.start(TokenSpan(text).first(10));
        next_logits(decoder);
        for (size_t read = 11; read <= text.size(); ++read) {
            decoder.append(text[read - 1]);
            const size_t visible = 6 + (read - 11) % 5;
            EXPECT_TRUE(all_close(next_logits(decoder),
                                  expected_logits(model, TokenSpan(text).first(read).last(visible)), 2 * tolerance()))
                << "after " << read;
        }
    }
}

}  // namespace
}  // namespace parrotlet::test
