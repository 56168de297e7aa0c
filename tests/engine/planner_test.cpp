#include "engine/train/planner.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <numeric>

#include "engine/train/recipe.h"
#include "engine/train/split.h"
#include "tests/support/scratch.h"

namespace parrotlet::test {
namespace {

Plan plan_for(const TrainOptions& options, size_t text_bytes = 1'000'000, double flops_per_second = 2e11,
              size_t memory = 8'000'000'000) {
    const Planner planner(options, text_bytes, true, {.id = "cpu", .name = "the laptop", .memory_bytes = memory},
                          flops_per_second);
    return planner.plan(std::min<size_t>(planner.vocabulary(), 4096), {.bytes = text_bytes, .tokens = text_bytes / 3},
                        recipe::usual_novelty);
}

Plan fine_tuning_plan(const TrainOptions& options, size_t tokens, double minutes, size_t memory = 16'000'000'000) {
    const ModelConfig config{.architecture = Architecture::llama,
                             .vocabulary = 49152,
                             .layers = 30,
                             .width = 576,
                             .inner_width = 1536,
                             .heads = 9,
                             .kv_heads = 3,
                             .head_size = 64,
                             .context = 8192};
    TrainOptions timed = options;
    timed.duration.minutes = minutes;
    return Planner(timed, 4 * tokens, true, {.name = "the laptop", .memory_bytes = memory}, 4e11,
                   BaseModel{.name = "smol", .config = config, .bytes = 270'000'000})
        .plan(0, {.tokens = tokens, .given = tokens / 2, .conversations = tokens / 50, .long_conversation = 70}, 0);
}

TEST(Planner, FineTunesAllWeightsOnlyWithDataTimeAndMemoryForThat) {
    const Plan few = fine_tuning_plan({}, 1500, 3);
    EXPECT_EQ(few.settings.trainable, (Trainable{.rank = 16}));
    EXPECT_GE(few.expected_steps, 60);
    EXPECT_GT(fine_tuning_plan({}, 1'000'000'000, 3).settings.trainable.rank, 0);
    EXPECT_TRUE(fine_tuning_plan({}, 1'000'000'000, 5000).settings.trainable.is_everything());
    EXPECT_GT(fine_tuning_plan({}, 1'000'000'000, 5000, 2'500'000'000).settings.trainable.rank, 16);
    // Frozen weights have no gradients or moments.
    EXPECT_LT(few.memory_bytes + 12 * 120'000'000,
              fine_tuning_plan({.method = Method::all_weights}, 1500, 3).memory_bytes);
    EXPECT_THAT([] { fine_tuning_plan({.width = 64}, 1500, 3); }, fails_with("width", "smol"));
    EXPECT_THAT([] { fine_tuning_plan({.last_layers = 31}, 1500, 3); }, fails_with("last layers", "30"));
    EXPECT_THAT([] { plan_for({.lora_rank = 8}); }, fails_with("--from"));
}

RC_GTEST_PROP(Planner, FindsAPlanForAnyTextAndTime, ()) {
    const size_t bytes = size_t{10} << *rc::gen::inRange(0, 27);
    const double minutes = 0.01 * (1 << *rc::gen::inRange(0, 18));
    const Plan plan = plan_for({.duration = {.minutes = minutes}}, bytes);
    RC_ASSERT(plan.settings.model.context < plan.settings.text.tokens);
    RC_ASSERT(plan.memory_bytes < 8'000'000'000U);
    RC_ASSERT(plan.expected_steps > 0U);
    RC_ASSERT(plan.end.seconds == minutes * 60);
}

TEST(Planner, ChoosesALargerModelForMoreTime) {
    EXPECT_GT(plan_for({.duration = {.minutes = 60}}, 1e8).settings.parameters,
              4 * plan_for({.duration = {.minutes = 1}}, 1e8).settings.parameters);
}

TEST(Planner, RestrainsOnlyAModelThatCouldMemorise) {
    const auto smoothing = [](size_t tokens, double novelty) {
        return Planner({.duration = {.steps = 2000}}, 3 * tokens, false, {.memory_bytes = 8'000'000'000}, 0)
            .plan(1024, {.tokens = tokens}, novelty)
            .settings.label_smoothing;
    };
    Tokens ever_new(5000);
    std::iota(ever_new.begin(), ever_new.end(), 0);
    EXPECT_GT(smoothing(100'000, recipe::novelty_of(ever_new)), 0.03);
    EXPECT_EQ(smoothing(100'000, recipe::novelty_of(Tokens(5000, 7))), 0);
    EXPECT_EQ(smoothing(100'000'000, 1), 0);
}

RC_GTEST_PROP(Split, GivesEveryStreamWorkAndNoThreadTwo, ()) {
    const size_t sequences = *rc::gen::inRange<size_t>(1, 200);
    const size_t threads = *rc::gen::inRange<size_t>(1, 65);
    const size_t largest = *rc::gen::inRange<size_t>(0, 20);
    const Split split = split_batch(sequences, 64, plan_for({}).settings.model, {.threads = threads}, largest);
    RC_ASSERT(split.streams >= 1U && split.streams <= threads);
    RC_ASSERT((split.streams - 1) * split.micro_batch < sequences);
    RC_ASSERT(
        split_batch(sequences, 64, plan_for({}).settings.model, {.threads = threads}, split.micro_batch).micro_batch ==
        split.micro_batch);
    RC_ASSERT(largest == 0U || split.micro_batch <= largest);
}

TEST(Planner, APlanInStepsIgnoresTheSpeed) {
    const TrainOptions options{.duration = {.steps = 500}};
    EXPECT_EQ(plan_for(options, 1e6, 1e9).settings.model, plan_for(options, 1e6, 1e14).settings.model);
    EXPECT_EQ(plan_for(options).end.step, 500);
    EXPECT_EQ(plan_for(options).end.seconds, 0);
}

TEST(Planner, SplitsABatchThatDoesNotFit) {
    const TrainOptions options{.layers = 4, .width = 128, .context = 64, .batch = 32};
    const Plan roomy = plan_for(options);
    const Plan tight = plan_for(options, 1e6, 2e11, roomy.memory_bytes);
    EXPECT_EQ(tight.settings.batch, 32);
    EXPECT_LT(tight.settings.micro_batch, roomy.settings.micro_batch);
}

TEST(Planner, NamesWhatIsImpossible) {
    EXPECT_THAT([] { plan_for({.width = 100, .heads = 3}); }, fails_with("100", "3 heads"));
    EXPECT_THAT([] { plan_for({.layers = 0}); }, fails_with("layers"));
    EXPECT_THAT([] { plan_for({.vocabulary = 50}); }, fails_with("vocabulary", "259"));
    EXPECT_THAT([] { plan_for({.learning_rate = NAN}); }, fails_with("learning rate"));
    EXPECT_THAT([] { plan_for({.dropout = 1}); }, fails_with("dropout"));
    EXPECT_THAT([] { plan_for({.precision = Precision::f16}); }, fails_with("the laptop", "f16"));
    EXPECT_THAT([] { plan_for({.layers = 48, .width = 4096}); }, fails_with("too large for the laptop", "GB"));
}

TEST(Planner, TakesAShapeFromAConfigFileAndRefusesWhatItCannotDo) {
    Scratch scratch;
    const std::string shape = R"({"model_type": "llama", "vocab_size": 65, "hidden_size": 32, "intermediate_size": 80,
        "num_hidden_layers": 3, "num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 64)";
    const RunSettings settings = plan_for({.config_file = scratch.write("a.json", shape + "}"), .layers = 5}).settings;
    EXPECT_EQ(settings.tokenizer, TokenizerKind::characters);
    EXPECT_EQ(std::tuple(settings.model.layers, settings.model.inner_width, settings.model.kv_heads),
              std::tuple(5, 80, 2));
    EXPECT_THAT([&] { plan_for({.config_file = scratch.write("b.json", shape + R"(, "hidden_act": "relu"})")}); },
                fails_with("b.json", "hidden_act"));
    EXPECT_THAT([&] { plan_for({.config_file = scratch.write("c.json", shape)}); }, fails_with("c.json"));
}

}  // namespace
}  // namespace parrotlet::test
