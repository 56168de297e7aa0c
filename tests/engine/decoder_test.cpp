#include "engine/sample/decoder.h"

#include "tests/engine/small_models.h"
#include "tests/support/devices.h"
#include "tests/support/numbers.h"

namespace parrotlet::test {
namespace {

std::vector<float> next_logits(Decoder& decoder) {
    while (!decoder.advance()) {
    }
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

TEST_P(Decoding, LearnedPositionsReadTheLatestHalfAgain) {
    const Model model = random_model(device(), small_config(Architecture::gpt2, 10), precision());
    const Tokens text = random_tokens(30);
    Decoder decoder(model);
    decoder.start(TokenSpan(text).first(10));
    next_logits(decoder);
    for (size_t read = 11; read <= text.size(); ++read) {
        decoder.append(text[read - 1]);
        const size_t visible = 6 + (read - 11) % 5;
        EXPECT_TRUE(all_close(next_logits(decoder), expected_logits(model, TokenSpan(text).first(read).last(visible)),
                              2 * tolerance()))
            << "after " << read;
    }
}

}  // namespace
}  // namespace parrotlet::test
