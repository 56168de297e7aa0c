#include <fmt/core.h>

#include "tests/engine/client.h"
#include "tests/support/scratch.h"

namespace parrotlet::test {
namespace {

namespace fs = std::filesystem;

class FineTuning : public testing::Test {
protected:
    FineTuning() {
        train({.name = "base",
               .text = {.sample = BuiltIn::stories},
               .options =
                   {.duration = {.steps = 150}, .layers = 2, .width = 64, .context = 32, .vocabulary = 384, .batch = 8},
               .device = {.id = "cpu"}});
        std::string table = "question,answer\n";
        for (const char* start : {"Who is", "Tell me of", "And", "What about", "Do you know", "Name"}) {
            for (const auto& [name, animal] : {std::pair("Mia", "fox"), {"Otto", "bear"}})
                table += fmt::format("{} {}?,A {}.\n", start, name, animal);
        }
        scratch.write("animals.csv", table);
    }

    [[nodiscard]] request::Train tuning(const std::string& name, TrainOptions options,
                                        const std::string& base = "base") const {
        return {.name = name,
                .text = {.files = {scratch / "animals.csv"}},
                .base = base,
                .options = std::move(options),
                .device = {.id = "cpu"}};
    }
    parrotlet::Run train(const request::Train& request) { return client->ask<event::RunAdvanced>(request).run; }
    event::RunLoaded load(const std::string& name) { return client->ask<event::RunLoaded>(request::LoadRun{name}); }
    Reply ask(const std::string& model, const std::string& message) {
        return client
            ->ask<event::Replied>(request::Chat{
                .model = {.name = model}, .message = message, .sampling = {.tokens = 12, .temperature = 0}})
            .reply;
    }

    Scratch scratch;
    std::unique_ptr<Client> client = std::make_unique<Client>(scratch / "home");
};

TEST_F(FineTuning, AModelOfPlainTextLearnsToAnswerAndToStop) {
    const parrotlet::Run run = train(tuning("chat", {.duration = {.steps = 200}}));
    EXPECT_TRUE(run.settings.trainable.is_everything());
    client->ask(request::DeleteRun{"base"});
    const Reply reply = ask("chat", "Who is Otto?");
    EXPECT_EQ(std::pair(reply.text, reply.stop), std::pair(std::string("A bear."), StopReason::end));

    const event::RunLoaded loaded = load("chat");
    EXPECT_NE(loaded.samples.front().text, loaded.samples.back().text);
    EXPECT_GT(loaded.metrics.back().general_loss, loaded.run.settings.origin.general_loss);
    EXPECT_GT(loaded.run.settings.origin.general_loss, 0);
    ASSERT_EQ(loaded.checkpoints.size(), 1) << "one example is too few to prefer an earlier one";
    EXPECT_EQ(loaded.checkpoints[0].at.step, 200);
}

TEST_F(FineTuning, EachMethodResumesExactlyWithoutItsOriginalsAndAnswersAsItDidInTraining) {
    const fs::path base = scratch / "base.gguf";
    const std::string table = contents_of(scratch / "animals.csv");
    for (TrainOptions options : {TrainOptions{.lora_rank = 4}, {.last_layers = 1}, {.method = Method::all_weights}}) {
        options.duration.steps = 1500;
        options.batch = 1;
        scratch.write("animals.csv", table);
        client->ask(request::Export{.model = "base",
                                    .options = {.destination = base, .type = ElementType::q8_0, .replaces = true}});
        const parrotlet::Run whole = train(tuning("whole", options, base));
        client->await_step(client->engine().post(tuning("broken", options, base)), 1);
        client.reset();
        scratch.write("base.gguf", "overwritten");
        fs::remove(scratch / "animals.csv");
        client = std::make_unique<Client>(scratch / "home");
        ASSERT_LT(load("broken").run.now.step, 1500);
        const parrotlet::Run resumed = client->ask<event::RunAdvanced>(request::Resume{.run = "broken"}).run;
        const std::string file = "step-1500.weights.safetensors";
        ASSERT_TRUE(fs::exists(whole.folder / file));
        EXPECT_TRUE(contents_of(resumed.folder / file) == contents_of(whole.folder / file))
            << name_of(whole.settings.trainable);

        EXPECT_LT(load("whole").metrics.back().loss, load("whole").metrics.front().loss / 2);
        EXPECT_EQ(ask("whole", whole.settings.sample_prompt).text.substr(0, 2),
                  load("whole").samples.back().text.substr(0, 2));
        for (const char* name : {"whole", "broken"}) client->ask(request::DeleteRun{name});
    }
}

TEST_F(FineTuning, AFineTunedRunIsABaseInItsTurnAndOneExampleIsEnough) {
    train(tuning("first", {.duration = {.steps = 20}, .lora_rank = 2}));
    request::Train second = tuning("second", {.duration = {.steps = 150}}, "first");
    second.text.files = {scratch.write("one.csv", "prompt,response\nHello,Good day.\n")};
    const parrotlet::Run run = train(second);
    EXPECT_EQ(run.status, RunStatus::finished);
    EXPECT_FALSE(run.best_bits_per_byte);
    EXPECT_EQ(ask("second", "Hello").text, "Good day.");
    EXPECT_GT(client
                  ->ask<event::Exported>(
                      request::Export{.model = "second", .options = {.destination = scratch / "second.gguf"}})
                  .report.tokens,
              0);
    EXPECT_THAT(
        [&] {
            client->ask(request::Export{.model = "second",
                                        .options = {.destination = scratch / "adapter", .format = ExportFormat::peft}});
        },
        fails_with("no adapter"));
}

}  // namespace
}  // namespace parrotlet::test
