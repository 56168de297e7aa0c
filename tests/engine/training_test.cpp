#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <numeric>
#include <set>

#include "engine/text/stories.h"
#include "engine/train/packing.h"
#include "engine/train/schedule.h"
#include "engine/train/scorer.h"
#include "engine/train/trainer.h"
#include "tests/engine/small_models.h"
#include "tests/support/devices.h"
#include "tests/support/numbers.h"

namespace parrotlet::test {
namespace {

constexpr auto never = gpu::Clock::time_point::max();

/// The last sequence is short, so that micro-batches differ in how many tokens they score.
Batch ragged_batch(size_t sequences, size_t length) {
    const Tokens text = random_tokens(sequences * length - 3);
    Batch batch;
    for (size_t index = 0; index < sequences; ++index) batch.add(TokenSpan(text).subspan(index * length), length);
    return batch;
}

struct Gradient {
    double loss = 0;
    std::vector<float> values;
};

class Differentiator {
public:
    Differentiator(const Model& model, Split split, float dropout = 0, bool recomputes = false)
        : optimizer_(model, OptimizerKind::adamw, 0, split.streams),
          program_(model, split, {.length = model.config().context, .is_packed = true},
                   {.gradients = optimizer_.gradients,
                    .step_state = optimizer_.state,
                    .dropout = dropout,
                    .recomputes = recomputes}) {}

    Gradient of(const Batch& batch) {
        optimizer_.gradients.write(std::vector<float>(optimizer_.gradients.size()));
        program_.begin(batch, 7);
        while (!program_.advance(gpu::Clock::now())) {
        }
        const std::vector<float> losses = program_.take_losses().get();
        Gradient gradient{
            .loss = std::accumulate(losses.begin(), losses.end(), 0.0) / static_cast<double>(program_.scored()),
            .values = std::vector<float>(optimizer_.gradients.columns)};
        const std::vector<float> rows = optimizer_.gradients.read();
        const float loss_scale = optimizer_.state.read<gpu::StepState>().front().loss_scale;
        for (size_t index = 0; index < rows.size(); ++index)
            gradient.values[index % gradient.values.size()] += rows[index] / loss_scale;
        return gradient;
    }

private:
    Optimizer optimizer_;
    LossProgram program_;
};

std::span<const float> part(const std::vector<float>& flat, const Parameter& parameter) {
    return std::span(flat).subspan(parameter.offset, parameter.size());
}

void expect_slopes_to_match(const ModelConfig& config, float dropout, Trainable trainable = {}) {
    Model model = random_model(device_for(Target::cpu), config, gpu::DataType::f32, trainable);
    const std::vector<float> weights = random_weights(model.layout());
    const Batch batch = ragged_batch(2, config.context);
    Differentiator differentiator(model, {.micro_batch = 2}, dropout);
    const Gradient gradient = differentiator.of(batch);
    Random random(3, Purpose::weights);
    for (const Parameter& parameter : model.layout().parameters) {
        for (int trial = 0; trial < 3; ++trial) {
            std::vector<float> direction(weights.size());
            for (float& sign : std::span(direction).subspan(parameter.offset, parameter.size()))
                sign = random.below(2) == 0 ? 1 : -1;
            const auto loss_at = [&](float distance) {
                std::vector<float> moved = weights;
                for (size_t index = 0; index < moved.size(); ++index) moved[index] += distance * direction[index];
                model.set_weights(moved);
                return differentiator.of(batch).loss;
            };
            // Five points, since a step that is long enough for f32 also sees the curvature.
            constexpr float h = 2e-3F;
            const double measured = (8 * (loss_at(h) - loss_at(-h)) - (loss_at(2 * h) - loss_at(-2 * h))) / (12 * h);
            const double derived = std::inner_product(direction.begin(), direction.end(), gradient.values.begin(), 0.0);
            EXPECT_NEAR(derived, measured, 2e-4 + 1e-3 * std::abs(measured)) << parameter.name;
        }
    }
}

TEST(Gradients, AgreeWithFiniteDifferences) {
    for (const Architecture architecture : all_architectures) {
        for (const float dropout : {0.0F, 0.2F}) {
            SCOPED_TRACE(name_of(architecture) + " with dropout " + std::to_string(dropout));
            expect_slopes_to_match(small_config(architecture), dropout);
        }
    }
}

constexpr std::array partly_trainable{Trainable{.layers = 1}, Trainable{.rank = 3}, Trainable{.layers = 1, .rank = 8}};

TEST(Gradients, OfAdaptersAndLastLayersAgreeWithFiniteDifferences) {
    for (const Architecture architecture : all_architectures) {
        for (const Trainable trainable : partly_trainable) {
            SCOPED_TRACE(name_of(architecture) + " with " + name_of(trainable));
            expect_slopes_to_match(small_config(architecture), trainable.layers == 0 ? 0.2F : 0, trainable);
        }
    }
}

/// Examples of these lengths. The first half of each is only given.
struct Examples {
    explicit Examples(const std::vector<size_t>& lengths) {
        for (const size_t length : lengths) {
            starts.push_back(marks.size());
            marks.push_back(Mark::start);
            for (size_t at = 1; at < length; ++at) marks.push_back(at < length / 2 ? Mark::given : Mark::scored);
        }
        tokens = random_tokens(marks.size());
    }
    [[nodiscard]] PackedExamples packed(size_t length) const {
        return {{.tokens = tokens, .marks = marks}, starts, length, 1};
    }

    Tokens tokens;
    std::vector<Mark> marks;
    std::vector<size_t> starts;
};

RC_GTEST_PROP(PackedExamples, ScoreEachScoredTokenOnceAndDependOnlyOnTheStep, ()) {
    Examples examples(*rc::gen::nonEmpty(rc::gen::container<std::vector<size_t>>(rc::gen::inRange<size_t>(2, 40))));
    std::iota(examples.tokens.begin(), examples.tokens.end(), 0);
    const size_t length = *rc::gen::inRange<size_t>(1, 30);
    const Batch all = examples.packed(length).all();
    Tokens scored, expected;
    for (size_t at = 0; at < all.targets.size(); ++at) {
        if (all.targets[at] == unscored) continue;
        scored.push_back(all.targets[at]);
        // All that it sees is the text before it in its own example.
        const size_t seen = at % length - static_cast<size_t>(all.starts[at]);
        const Token first = all.inputs[at - seen];
        RC_ASSERT(std::cmp_equal(all.targets[at] - first, seen + 1));
        RC_ASSERT(std::ranges::count(std::span(examples.marks).subspan(first + 1, seen + 1), Mark::start) == 0);
    }
    std::ranges::sort(scored);
    std::ranges::copy_if(examples.tokens, std::back_inserter(expected),
                         [&](Token token) { return examples.marks[token] == Mark::scored; });
    RC_ASSERT(scored == expected);

    PackedExamples stepped = examples.packed(length);
    for (size_t step = 0; step < 9; ++step) stepped.batch(step, 3);
    RC_ASSERT(stepped.batch(9, 3).inputs == examples.packed(length).batch(9, 3).inputs);
    RC_ASSERT(stepped.batch(2, 3).inputs == examples.packed(length).batch(2, 3).inputs);
}

class Training : public OnEachDevice {};
RUN_ON_EACH_DEVICE(Training);

TEST_P(Training, FourSmallBatchesGiveTheGradientOfOneLargeOnTheCpu) {
    for (const Architecture architecture : all_architectures) {
        const ModelConfig config = small_config(architecture);
        const Batch batch = ragged_batch(7, config.context);
        const Model reference = random_model(device_for(Target::cpu), config, gpu::DataType::f32);
        const Gradient expected = Differentiator(reference, {.micro_batch = 7}).of(batch);
        const Gradient actual =
            Differentiator(random_model(device(), config, precision()), {.micro_batch = 2, .streams = 3}).of(batch);
        EXPECT_NEAR(actual.loss, expected.loss, tolerance());
        for (const Parameter& parameter : reference.layout().parameters) {
            EXPECT_TRUE(all_close(part(actual.values, parameter), part(expected.values, parameter), 3 * tolerance()))
                << name_of(architecture) << ' ' << parameter.name;
        }
    }
}

TEST_P(Training, PackedExamplesGiveTheGradientThatTheyDoOneByOneOnTheCpu) {
    const Examples examples({4, 9, 3, 12, 5, 2, 7, 6});
    for (const Architecture architecture : all_architectures) {
        const ModelConfig config = small_config(architecture, 16);
        Batch apart;
        for (size_t index = 0; index < examples.starts.size(); ++index) {
            const size_t first = examples.starts[index];
            const size_t end = index + 1 < examples.starts.size() ? examples.starts[index + 1] : examples.tokens.size();
            apart.add(TokenSpan(examples.tokens).subspan(first, end - first), 16);
            std::fill_n(&apart.targets[index * 16], (end - first) / 2 - 1, unscored);
        }
        const Batch packed = examples.packed(16).all();
        ASSERT_LE(packed.inputs.size(), apart.inputs.size() / 2);
        for (const Trainable trainable : {Trainable{.layers = 1}, Trainable{.rank = 8}}) {
            const Model reference = random_model(device_for(Target::cpu), config, gpu::DataType::f32, trainable);
            const Gradient expected = Differentiator(reference, {.micro_batch = 8}).of(apart);
            const Gradient actual =
                Differentiator(random_model(device(), config, precision(), trainable), {.micro_batch = 2}, 0, true)
                    .of(packed);
            EXPECT_NEAR(actual.loss, expected.loss, tolerance());
            for (const Parameter& parameter : reference.layout().parameters) {
                EXPECT_TRUE(
                    all_close(part(actual.values, parameter), part(expected.values, parameter), 4 * tolerance()))
                    << name_of(architecture) << ' ' << parameter.name;
            }
        }
    }
}

TEST_P(Training, RecomputingGivesTheSameBits) {
    for (const Architecture architecture : all_architectures) {
        const Model model = random_model(device(), small_config(architecture), precision());
        const Batch batch = ragged_batch(4, model.config().context);
        const Gradient kept = Differentiator(model, {.micro_batch = 2}, 0.1F).of(batch);
        EXPECT_TRUE(all_close(Differentiator(model, {.micro_batch = 2}, 0.1F, true).of(batch).values, kept.values, 0));
    }
}

TEST_P(Training, MuonMovesEachMatrixAsItDoesOnTheCpu) {
    ModelConfig config = small_config(Architecture::qwen3);
    config.layers = 3;
    const auto change_on = [&](gpu::Device& on, gpu::DataType type) {
        const Model model = random_model(on, config, type);
        Optimizer optimizer(model, OptimizerKind::muon, 0);
        std::vector<float> change = random_weights(model.layout());
        std::vector<float> gradient(change.rbegin(), change.rend());
        const float loss_scale = optimizer.state.read<gpu::StepState>().front().loss_scale;
        for (float& value : gradient) value *= loss_scale;
        optimizer.gradients.write(gradient);
        optimizer.step(0.1).get();
        std::ranges::transform(model.master().read(), change, change.begin(), std::minus());
        return change;
    };
    EXPECT_TRUE(all_close(change_on(device(), precision()), change_on(device_for(Target::cpu), gpu::DataType::f32),
                          10 * tolerance()));
}

TEST_P(Training, LearnsASequenceByHeart) {
    const RunSettings settings{.model = small_config(Architecture::qwen3), .batch = 2, .micro_batch = 2};
    Model model(device(), settings.model, precision());
    model.set_weights(initial_weights(model.layout(), 1));
    Trainer trainer(model, settings);
    std::vector<double> losses;
    for (size_t step = 0; step < 40; ++step) {
        trainer.begin_step(ragged_batch(2, settings.model.context), step);
        trainer.advance(never);
        losses.push_back(trainer.finish_step(0.02).get().loss);
    }
    EXPECT_GT(losses.front(), 3);
    EXPECT_LT(losses.back(), 0.2);
}

TEST(BpeDropout, SpellsTheSameTextInSmallerPieces) {
    const std::vector<std::string> stories = write_stories(50);
    const Tokenizer tokenizer = learn_tokenizer(stories, TokenizerKind::bpe, 600);
    const Tokens text = tokenizer.encode_texts({stories.begin(), stories.end()}, Tokenizer::end_of_text);
    const Batch batch = ShuffledWindows(text, 40, 1).batch(0, 5);
    const auto undone = [&](double rate) {
        return with_merges_undone(batch, 40, tokenizer, rate, Random(1, Purpose::bpe_dropout));
    };
    const auto last_sequence = [&](const Batch& of) {
        std::string bytes;
        for (const Token token : TokenSpan(of.inputs).last(40)) bytes += tokenizer.bytes_of(token);
        return bytes + tokenizer.bytes_of(of.targets.back());
    };
    EXPECT_EQ(undone(0).targets, batch.targets);
    EXPECT_THAT(undone(1).inputs, testing::Each(testing::Lt(Tokenizer::base_size)));
    EXPECT_THAT(last_sequence(batch), testing::StartsWith(last_sequence(undone(0.3))));
    EXPECT_LT(last_sequence(undone(0.3)).size(), last_sequence(batch).size());
}

TEST_P(Training, SkipsABatchWithNothingToScore) {
    const RunSettings settings{
        .model = small_config(Architecture::qwen3), .batch = 2, .micro_batch = 2, .weight_decay = 0.1};
    const Model model = random_model(device(), settings.model, precision());
    Trainer trainer(model, settings);
    Batch batch = ragged_batch(2, settings.model.context);
    std::ranges::fill(batch.targets, unscored);
    trainer.begin_step(batch, 0);
    trainer.advance(never);
    EXPECT_TRUE(trainer.finish_step(0.1).get().skipped);
    EXPECT_EQ(model.master().read(), random_weights(model.layout()));
}

TEST(Scorer, ScoresEachTokenOnceInConsecutiveWindows) {
    const Model model = random_model(device_for(Target::cpu), small_config(Architecture::qwen3), gpu::DataType::f32);
    const ModelConfig& config = model.config();
    const Tokens text = random_tokens(2500);
    std::vector<double> expected;
    for (size_t start = 0; start + 1 < text.size(); start += config.context) {
        const TokenSpan window = TokenSpan(text).subspan(start, std::min(config.context, text.size() - 1 - start));
        const std::vector<float> logits = all_logits(model, {window.begin(), window.end()});
        for (size_t row = 0; row < window.size(); ++row) {
            const auto scores = std::span(logits).subspan(row * config.vocabulary, config.vocabulary);
            double total = 0;
            for (const double score : scores) total += std::exp(score);
            expected.push_back(std::log(total) - scores[text[start + row + 1]]);
        }
    }
    Scorer scorer(model, text);
    for (int repeat = 0; repeat < 2; ++repeat) {
        while (!scorer.advance(gpu::Clock::now())) {
        }
        EXPECT_TRUE(all_close(scorer.losses(), expected, 1e-5));
    }
    const Score score = scorer.score(Tokenizer());  // Each of these tokens is one byte.
    EXPECT_NEAR(score.bits_per_byte, score.loss / std::log(2), 1e-9);
}

TEST(ShuffledWindows, APassNeverRepeatsATokenAndAStepAlwaysGivesTheSameBatch) {
    Tokens text(1000);
    std::iota(text.begin(), text.end(), 0);
    ShuffledWindows windows(text, 10, 5);
    std::set<Token> seen;
    for (size_t step = 0; step < 24; ++step) {
        const Batch batch = windows.batch(step, 4);
        for (size_t index = 0; index < batch.inputs.size(); ++index) {
            EXPECT_EQ(batch.targets[index], batch.inputs[index] + 1);
            seen.insert(batch.inputs[index]);
        }
    }
    EXPECT_EQ(seen.size(), 24 * 4 * 10);
    EXPECT_EQ(windows.batch(77, 4).inputs, ShuffledWindows(text, 10, 5).batch(77, 4).inputs);
    EXPECT_NE(windows.batch(77, 4).inputs, ShuffledWindows(text, 10, 6).batch(77, 4).inputs);
}

TEST(Schedule, WarmsUpAndThenFallsToZero) {
    const Schedule schedule{.start = {.step = 500}, .end = {.step = 1500}};
    const auto factor = [&](size_t step) { return schedule.rate_factor(step, schedule.progress({.step = step})); };
    EXPECT_LT(factor(500), 0.05);
    EXPECT_EQ(factor(600), 1);
    EXPECT_GT(factor(1000), factor(1200));
    EXPECT_THAT(factor(1499), testing::AllOf(testing::Gt(0), testing::Lt(0.01)));
    EXPECT_EQ(schedule.progress({.step = 1499, .seconds = 1e9}), 0.999);
}

TEST(Schedule, SlowReadingStillLeavesTimeToTrain) {
    for (const auto& [reading, end] : {std::pair(10, 60), {100, 115}}) {
        Schedule schedule{.end = {.seconds = 60}};
        schedule.begin_at({.seconds = static_cast<double>(reading)});
        EXPECT_EQ(schedule.end.seconds, end);
    }
}

TEST(Schedule, ATimedPlanLeavesTimeToClose) {
    const Schedule schedule{.end = {.seconds = 60}};
    EXPECT_EQ(schedule.progress({.step = 9, .seconds = 29}, 2), 0.5);
    EXPECT_EQ(schedule.progress({.step = 9, .seconds = 58}, 2), 1);
}

}  // namespace
}  // namespace parrotlet::test
