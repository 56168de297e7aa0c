#include <cstring>
#include <future>
#include <list>
#include <numeric>

#include "engine/formats/safetensors.h"
#include "engine/jobs/repetition.h"
#include "engine/store/library.h"
#include "engine/text/stories.h"
#include "engine/train/recipe.h"
#include "tests/engine/client.h"
#include "tests/support/scratch.h"

namespace parrotlet::test {
namespace {

namespace fs = std::filesystem;

void remove_restraints(TrainOptions& options) {
    options.weight_decay = options.dropout = options.label_smoothing = options.bpe_dropout = 0;
}

class Jobs : public testing::Test {
protected:
    static request::Train training(const std::string& name, size_t steps, const std::string& device = "cpu") {
        const std::vector<std::string> stories = write_stories(12);
        return {.name = name,
                .text = {.pasted = std::accumulate(stories.begin(), stories.end(), std::string())},
                .options = {.duration = {.steps = steps},
                            .layers = 1,
                            .width = 32,
                            .context = 16,
                            .batch = 4,
                            .dropout = 0.1,
                            .bpe_dropout = 0.1},
                .device = {.id = device}};
    }

    parrotlet::Run train(const Request& request) { return client->ask<event::RunAdvanced>(request).run; }
    event::RunLoaded load(const std::string& name) { return client->ask<event::RunLoaded>(request::LoadRun{name}); }

    std::vector<double> losses(const std::string& name) {
        std::vector<double> all;
        for (const Metric& metric : load(name).metrics) all.push_back(metric.loss);
        return all;
    }

    Reply generate(const std::string& model, const Sampling& sampling = {.tokens = 20, .seed = 1}) {
        return client
            ->ask<event::Replied>(request::Generate{.model = {.name = model}, .prompt = "Once", .sampling = sampling})
            .reply;
    }

    void restart() {
        client.reset();
        client = std::make_unique<Client>(scratch / "home");
    }

    void expect_exact_resume(const std::string& device, size_t steps) {
        const parrotlet::Run whole = train(training("whole", steps, device));
        client->await_step(client->engine().post(training("broken", steps, device)), 1);
        restart();
        const parrotlet::Run paused = load("broken").run;
        ASSERT_EQ(paused.status, RunStatus::paused);
        ASSERT_LT(paused.now.step, steps);

        const parrotlet::Run resumed = train(request::Resume{.run = "broken"});
        EXPECT_EQ(resumed.status, RunStatus::finished);
        EXPECT_EQ(resumed.device_id, whole.device_id);
        EXPECT_EQ(resumed.settings.kernels, whole.settings.kernels);
        EXPECT_EQ(whole.settings.kernels.empty(), device == "cpu");
        EXPECT_EQ(losses("broken"), losses("whole"));
        const std::string file = "step-" + std::to_string(steps) + ".weights.safetensors";
        ASSERT_TRUE(fs::exists(whole.folder / file));
        EXPECT_TRUE(contents_of(resumed.folder / file) == contents_of(whole.folder / file));
    }

    Scratch scratch;
    std::unique_ptr<Client> client = std::make_unique<Client>(scratch / "home");
};

TEST_F(Jobs, ARunIsAllThereAfterARestart) {
    train(training("tales", 150));
    const Reply before = generate("tales");
    restart();
    const event::RunLoaded loaded = load("tales");
    EXPECT_EQ(loaded.run.status, RunStatus::finished);
    ASSERT_EQ(loaded.metrics.size(), 150);
    EXPECT_LT(loaded.metrics.back().loss, loaded.metrics.front().loss - 1);
    EXPECT_TRUE(loaded.metrics.back().validation);
    EXPECT_EQ(loaded.samples.front().step, 0);
    EXPECT_EQ(loaded.samples.back().step, 150);
    EXPECT_FALSE(before.ids.empty());
    EXPECT_EQ(generate("tales").ids, before.ids);
}

TEST_F(Jobs, ALibraryOfFormatOneOpensWhole) {
    fs::copy(fs::path(FIXTURES) / "library-format-1", scratch / "home", fs::copy_options::recursive);
    const event::RunLoaded loaded = load("birds");
    EXPECT_EQ(loaded.metrics.size(), 30);
    const auto conversations =
        client->ask<event::ConversationsLoaded>(request::LoadConversations{{.run = loaded.run.id}}).conversations;
    ASSERT_EQ(conversations.size(), 1);
    EXPECT_EQ(conversations[0].dialogue.exchanges.at(1).reply, " p prarot");

    std::string text;
    for (int line = 1; line <= 40; ++line) text += "The " + std::to_string(line * 7) + " parrots flew home.\n";
    const auto scored = client->ask<event::Evaluated>(
        request::Evaluate{.model = {.name = "birds"}, .file = scratch.write("text.txt", text)});
    EXPECT_NEAR(scored.score.loss, 2.094388, 1e-5) << "as the version that made it scored this";
    EXPECT_EQ(train(request::Resume{.run = "birds", .more = {.steps = 5}}).now.step, 35);

    client->ask(request::DeleteRun{"birds"});
    EXPECT_TRUE(client->ask<event::ConversationsLoaded>(request::LoadConversations{{.run = loaded.run.id}})
                    .conversations.empty());
}

TEST_F(Jobs, ALibraryOfFormatTwoKeepsItsModelsAndConversations) {
    fs::copy(fs::path(FIXTURES) / "library-format-2", scratch / "home");
    fs::copy(fs::path(FIXTURES) / "library-format-1/runs", scratch / "home/runs", fs::copy_options::recursive);
    const auto conversations = [&](Speaker speaker) {
        return client->ask<event::ConversationsLoaded>(request::LoadConversations{speaker}).conversations;
    };
    const ImportedModel model = client->ask<event::ModelsListed>(request::ListModels{}).models.at(0);
    EXPECT_EQ(conversations({.model = model.id}).at(0).dialogue.exchanges.at(0).reply, " parr");
    const Conversation latest = conversations({.run = load("birds").run.id}).at(1);
    EXPECT_EQ(latest.dialogue.exchanges.at(0).reply, "111111");
    client->ask(request::Chat{.model = {.name = "birds"}, .conversation = latest, .message = "The"});
    EXPECT_EQ(conversations({.run = load("birds").run.id}).at(1).dialogue.exchanges.size(), 2);
}

TEST_F(Jobs, ALibraryOfFormatThreeKeepsItsMetricsAndTitles) {
    fs::copy(fs::path(FIXTURES) / "library-format-3", scratch / "home");
    fs::copy(fs::path(FIXTURES) / "library-format-1/runs", scratch / "home/runs", fs::copy_options::recursive);
    const event::RunLoaded loaded = load("birds");
    ASSERT_EQ(loaded.metrics.size(), 30);
    EXPECT_TRUE(loaded.metrics.back().validation && !loaded.metrics.back().general_loss);
    EXPECT_EQ(client->ask<event::ConversationsLoaded>(request::LoadConversations{{.run = loaded.run.id}})
                  .conversations.at(0)
                  .title,
              "First");
    EXPECT_EQ(train(request::Resume{.run = "birds", .more = {.steps = 5}}).now.step, 35);
}

TEST_F(Jobs, ALibraryOfFormatFourKeepsItsFineTunesForksAndExperts) {
    fs::copy(fs::path(FIXTURES) / "library-format-4", scratch / "home", fs::copy_options::recursive);
    EXPECT_EQ(load("experts").metrics.back().expert_loads.size(), 2);
    EXPECT_EQ(load("experts").notes, "Two of them.");
    EXPECT_EQ(load("fork").run.source.parent, "experts");
    EXPECT_FALSE(load("fork").run.setbacks.empty());
    EXPECT_TRUE(load("tuned").metrics.back().general_loss);
    const auto text = scratch.write("text.txt", "The 7 parrots flew home.\n");
    // As the version that made them scored this.
    for (const auto& [name, loss] : {std::pair("experts", 1.774018), {"fork", 1.774018}, {"tuned", 2.597243}}) {
        EXPECT_NEAR(client
                        ->ask<event::Evaluated>(
                            request::Evaluate{.model = {.name = name, .precision = Precision::f32}, .file = text})
                        .score.loss,
                    loss, 1e-4);
        const parrotlet::Run before = load(name).run, after = train(request::Resume{.run = name, .more = {.steps = 5}});
        EXPECT_EQ(after.now.step, before.now.step + 5);
        EXPECT_EQ(after.setbacks, before.setbacks);
    }
}

TEST_F(Jobs, ARunLearnsToFillAGapAndToStop) {
    std::string text;
    for (size_t line = 0; line < 600; ++line) text += "abcdefghijklmnopqrstuvwxyz\n";
    train(request::Train{.name = "letters",
                         .text = {.files = {scratch.write("letters.txt", text)}},
                         .options = {.duration = {.steps = 1500},
                                     .layers = 2,
                                     .width = 48,
                                     .context = 24,
                                     .tokenizer = TokenizerKind::characters,
                                     .batch = 16,
                                     .dropout = 0,
                                     .infill = true},
                         .device = {.id = "cpu"}});
    const request::Generate gap{
        .model = {.name = "letters"}, .prompt = "cdef", .suffix = "jklm", .sampling = {.seed = 1}};
    const Reply reply = client->ask<event::Replied>(gap).reply;
    EXPECT_EQ(reply.text, "ghi");
    EXPECT_EQ(reply.stop, StopReason::end);
}

TEST_F(Jobs, AnImportedModelFollowsItsFileAndRemovingItLeavesThat) {
    train(training("first", 60));
    request::Train other = training("second", 60);
    other.options.seed = 2;
    train(other);
    const std::string file = scratch / "model.gguf";
    for (const char* run : {"first", "second"}) {
        client->ask(request::Export{.model = run,
                                    .options = {.destination = file, .type = ElementType::f32, .replaces = true}});
        EXPECT_EQ(generate(file).ids, generate(run).ids);
    }
    EXPECT_NE(generate("first").ids, generate("second").ids);

    client->ask(request::Chat{.model = {.name = file}, .message = "Once", .sampling = {.tokens = 3}});
    restart();
    const ImportedModel listed = client->ask<event::ModelAdded>(request::AddModel{file}).model;
    EXPECT_THAT(client->ask<event::ModelsListed>(request::ListModels{}).models, testing::ElementsAre(listed));
    EXPECT_EQ(
        client->ask<event::ConversationsLoaded>(request::LoadConversations{{.model = listed.id}}).conversations.size(),
        1);
    client->ask(request::RemoveModel{"model"});
    EXPECT_TRUE(client->ask<event::ModelsListed>(request::ListModels{}).models.empty());
    EXPECT_TRUE(fs::exists(file));
}

TEST_F(Jobs, ALaterTurnReadsOnlyWhatIsNew) {
    train(request::Train{.name = "stories",
                         .text = {.sample = BuiltIn::stories},
                         .options = {.duration = {.steps = 20}, .layers = 1, .width = 32, .context = 128, .batch = 2}});
    const std::string file = scratch / "model.gguf";
    client->ask(request::Export{.model = "stories", .options = {.destination = file, .type = ElementType::q8_0}});
    const auto loss_of = [&](const std::string& model) {
        const auto text = scratch.write("scored.txt", std::string(3000, 'a'));
        return client
            ->ask<event::Evaluated>(
                request::Evaluate{.model = {.name = model, .device = {.id = "cpu", .threads = 3}}, .file = text})
            .score.loss;
    };
    EXPECT_NEAR(loss_of(file), loss_of("stories"), 0.1) << "in streams, each of which multiplies quantised weights";
    for (const std::string& model : {file, std::string("stories")}) {
        const request::Chat chat{
            .model = {.name = model},
            .conversation = {.dialogue = {.exchanges = {{.message = "Once upon a time", .reply = " there was"}}}},
            .message = "The",
            .sampling = {.tokens = 5, .temperature = 0, .ignore_end = true}};
        const Reply first = client->ask<event::Replied>(chat).reply;
        const Reply again = client->ask<event::Replied>(chat).reply;
        EXPECT_GT(first.speed.tokens_read, 5);
        EXPECT_EQ(again.speed.tokens_read, 1);
        EXPECT_EQ(again.ids, first.ids);
    }
}

TEST_F(Jobs, AResumedRunEqualsAnUnbrokenOneOnTheCpu) {
    expect_exact_resume("cpu", 4000);
}
TEST_F(Jobs, AResumedRunEqualsAnUnbrokenOneOnVulkan) {
    expect_exact_resume("vulkan", 200);
}

TEST_F(Jobs, ARunThatOverflowsF16GoesOnInF32AndLosesNothing) {
    const parrotlet::Run run = train(training("large", 20, "vulkan"));
    ASSERT_EQ(run.settings.precision, Precision::f16);
    const std::vector<double> before = losses("large");

    // The same function, with one activation a million times as large.
    const std::map<std::string, float> factors{{"blocks.0.mlp_norm.weight", 1e6F}, {"blocks.0.mlp_in.weight", 1e-6F}};
    const fs::path path = run.folder / "step-20.weights.safetensors";
    const SafetensorsFile file(path);
    std::list<std::vector<float>> values;
    std::vector<NamedTensor> tensors;
    for (const auto& [name, tensor] : file.tensors()) {
        std::vector<float>& own = values.emplace_back(tensor.bytes.size() / sizeof(float));
        std::memcpy(own.data(), tensor.bytes.data(), tensor.bytes.size());
        for (float& value : own) value *= factors.contains(name) ? factors.at(name) : 1;
        tensors.push_back({.name = name, .shape = tensor.shape, .values = own});
    }
    write_safetensors(path, tensors);

    const parrotlet::Run resumed = train(request::Resume{.run = "large", .more = {.steps = 1}});
    EXPECT_EQ(resumed.settings.precision, Precision::f32);
    EXPECT_EQ(resumed.settings.learning_rate, run.settings.learning_rate);
    EXPECT_THAT(resumed.setbacks, testing::ElementsAre(testing::HasSubstr("from step 20 in f32")));
    std::vector<double> after = losses("large");
    EXPECT_LT(after.at(20), before.front());
    after.pop_back();
    EXPECT_EQ(after, before);
}

TEST_F(Jobs, TheBestCheckpointOutlivesWorseOnes) {
    request::Train request = training("overfit", 1500);
    request.text.pasted.resize(1200);
    request.options.save_every = 1000;
    remove_restraints(request.options);
    const parrotlet::Run run = train(request);
    const std::vector<Checkpoint> checkpoints = Library(scratch / "home").checkpoints(run.id);
    ASSERT_THAT(checkpoints.size(), testing::AnyOf(3, 4)) << "the best, the one asked for, and the last two";
    EXPECT_EQ(checkpoints.front().bits_per_byte, run.best_bits_per_byte);
    EXPECT_LT(run.best_bits_per_byte, checkpoints.back().bits_per_byte);

    const auto step_of = [&](const std::string& model) {
        return client->ask<event::ModelOpened>(request::Generate{.model = {.name = model}}).step;
    };
    EXPECT_EQ(step_of("overfit"), checkpoints.front().at.step);
    EXPECT_EQ(step_of("overfit@1000"), 1000);
    EXPECT_EQ(step_of("overfit@last"), 1500);
    EXPECT_THAT([&] { step_of("overfit@7"); }, fails_with("no checkpoint", "1000"));
}

TEST_F(Jobs, ACheckpointThatAForkWaitsForStaysUntilAPrune) {
    const fs::path weights = train(training("parent", 5)).folder / "step-5.weights.safetensors";
    for (const char* model : {"parent@5", "parent@last", "no such model", ""})
        client->ask(request::KeepCheckpoint{model});
    for (int more = 0; more < 3; ++more) train(request::Resume{.run = "parent", .more = {.steps = 40}});

    const auto listed = client->ask<event::CheckpointsListed>(request::ListCheckpoints{"parent"});
    EXPECT_EQ(listed.checkpoints.at(0).at.step, 5);
    EXPECT_EQ(listed.bytes.at(0), fs::file_size(weights));
    EXPECT_GT(listed.bytes.back(), 2 * listed.bytes.at(0)) << "with the optimiser's state";
    const request::Fork fork{.checkpoint = "parent@5", .name = "fork", .options = {.duration = {.steps = 2}}};
    EXPECT_EQ(train(fork).now.step, 7);
    client->ask(request::PruneRun{"parent"});
    EXPECT_FALSE(fs::exists(weights));
}

TEST_F(Jobs, ATimedRunThatOnlyMemorisesWindsDown) {
    request::Train request = training("short", 0);
    request.options.duration = {.minutes = 1000};
    request.options.width = 96;
    request.options.batch = 8;
    request.options.learning_rate = 0.01;
    remove_restraints(request.options);
    const parrotlet::Run run = train(request);
    EXPECT_EQ(run.status, RunStatus::finished);
    EXPECT_TRUE(run.ended_early());
    EXPECT_LT(run.settings.passes_after(run.now.step), 0.9 * recipe::most_passes);
    EXPECT_LT(load("short").metrics.back().learning_rate, 0.0005);

    const parrotlet::Run longer = train(request::Resume{.run = "short", .more = {.steps = 200}});
    EXPECT_EQ(load("short").metrics.at(run.now.step + 50).learning_rate, 0.01);
    EXPECT_EQ(longer.best_bits_per_byte, run.best_bits_per_byte);
}

TEST_F(Jobs, ChatAnswersFromTheLiveWeightsWhileTrainingGoesOn) {
    const JobId job = client->engine().post(training("live", 100'000'000));
    const size_t step = client->await_step(job, 10).now.step;
    const request::Chat chat{
        .model = {.name = "live"}, .message = "<b>'Once\";", .sampling = {.tokens = 50, .ignore_end = true}};
    const size_t answered_at = client->ask<event::ModelOpened>(chat).step;
    EXPECT_GE(answered_at, step);
    client->await_step(job, answered_at + 10);
    EXPECT_THAT([&] { client->ask(request::DeleteRun{"live"}); }, fails_with("is training"));
    EXPECT_THAT([&] { client->ask(request::PruneRun{"live"}); }, fails_with("is training"));
    EXPECT_THAT([&] { client->ask(request::RenameRun{"live", "other"}); }, fails_with("is training"));
    EXPECT_THAT([&] { Client(scratch / "home").ask(request::Resume{.run = "live"}); }, fails_with("is training"));

    client->engine().interrupt(job, Interruption::stop);
    client->await<event::Ended>(job);
    const event::RunLoaded loaded = load("live");
    EXPECT_EQ(loaded.run.status, RunStatus::stopped);
    EXPECT_TRUE(loaded.metrics.back().validation);
    const auto stored = client->ask<event::ConversationsLoaded>(request::LoadConversations{{.run = loaded.run.id}});
    EXPECT_EQ(stored.conversations.at(0).dialogue.exchanges.at(0).message, chat.message);
}

TEST_F(Jobs, TextFarPastTheContextStaysAsGoodAsAtTheStart) {
    train(request::Train{.name = "stories",
                         .text = {.sample = BuiltIn::stories},
                         .options = {.duration = {.steps = 600}, .layers = 2, .width = 32, .context = 32, .batch = 8}});
    const auto loss_of = [&](const std::string& text) {
        return client
            ->ask<event::Evaluated>(
                request::Evaluate{.model = {.name = "stories"}, .file = scratch.write("reply.txt", text)})
            .score.loss;
    };
    std::string beginnings;
    for (std::uint64_t seed = 0; seed < 100; ++seed)
        beginnings += "Once" + generate("stories", {.tokens = 30, .seed = seed, .ignore_end = true}).text + '\n';
    const Reply endless = generate("stories", {.tokens = 20'000, .seed = 1, .ignore_end = true});
    EXPECT_EQ(endless.stop, StopReason::length);
    EXPECT_LT(loss_of(endless.text.substr(endless.text.rfind(' ', endless.text.size() - 10'000))),
              loss_of(beginnings) * 1.15);
}

TEST_F(Jobs, AFinishedRunCanTrainMore) {
    train(training("more", 20));
    EXPECT_EQ(train(request::Resume{.run = "more"}).now.step, 20);
    EXPECT_EQ(train(request::Resume{.run = "more", .more = {.steps = 15}}).now.step, 35);
    EXPECT_EQ(losses("more").size(), 35);
}

TEST_F(Jobs, AShortTextShortensTheContext) {
    const parrotlet::Run run = train(request::Train{.name = "short",
                                                    .text = {.pasted = "a very short text"},
                                                    .options = {.duration = {.steps = 5}, .context = 512}});
    EXPECT_LT(run.settings.model.context, 17);
    EXPECT_EQ(run.status, RunStatus::finished);
}

TEST_F(Jobs, ARefusedRunLeavesNothingBehind) {
    train(training("taken", 1));
    EXPECT_THAT([&] { train(training("taken", 1)); }, fails_with("already a run"));
    EXPECT_THAT([&] { train(training(" ", 1)); }, fails_with("needs a name"));
    EXPECT_THAT([&] { train(training("new", 1, "vulkan:99")); }, fails_with("vulkan:99"));
    EXPECT_THAT([&] { train(request::Train{.name = "new", .text = {.files = {scratch / "gone.txt"}}}); },
                fails_with("gone.txt"));
    EXPECT_THAT(
        [&] {
            train(request::Train{
                .name = "new", .text = {.sample = BuiltIn::stories}, .options = {.layers = 200, .width = 16384}});
        },
        fails_with("too large"));
    EXPECT_EQ(client->ask<event::RunsListed>(request::ListRuns{}).runs.size(), 1);
    EXPECT_EQ(std::distance(fs::directory_iterator(scratch / "home/runs"), {}), 1);
}

TEST_F(Jobs, AFolderLeftByAKillGoesUnlessItHoldsAModel) {
    for (const char* file :
         {"home/runs/left/lock", "home/runs/model/lock", "home/runs/model/step-9.weights.safetensors"}) {
        fs::last_write_time(scratch.write(file, ""), fs::file_time_type::clock::now() - std::chrono::hours(1));
    }
    scratch.write("home/runs/just-made/lock", "");
    train(training("new", 1));
    EXPECT_FALSE(fs::exists(scratch / "home/runs/left"));
    EXPECT_TRUE(fs::exists(scratch / "home/runs/model"));
    EXPECT_TRUE(fs::exists(scratch / "home/runs/just-made"));
}

TEST_F(Jobs, WithoutAPromptAModelOfOneDocumentStartsALine) {
    train(training("one", 50));
    const auto ids_after = [&](const char* prompt) {
        return client
            ->ask<event::Replied>(
                request::Generate{.model = {.name = "one"}, .prompt = prompt, .sampling = {.seed = 1}})
            .reply.ids;
    };
    EXPECT_EQ(ids_after(""), ids_after("\n"));
}

TEST_F(Jobs, ANameIsOnlyAName) {
    for (const std::string name : {"../x", "CON", "🦜", "me@home", "'; DROP TABLE runs; --"}) {
        const parrotlet::Run run = train(training(name, 1));
        EXPECT_EQ(run.folder.parent_path(), scratch / "home/runs");
        EXPECT_EQ(generate(name + "@last").ids, generate(name).ids);
        client->ask(request::RenameRun{.run = name, .name = "old " + name});
        client->ask(request::DeleteRun{"old " + name});
        EXPECT_FALSE(fs::exists(run.folder));
    }
}

TEST_F(Jobs, ADamagedCheckpointIsNamed) {
    const fs::path file = train(training("damaged", 3)).folder / "step-3.weights.safetensors";
    std::string bytes = contents_of(file);
    bytes.back() ^= 1;
    scratch.write(file, bytes);
    EXPECT_THAT([&] { generate("damaged"); }, fails_with(file.string(), "damaged"));
    bytes[bytes.find("xxh3")] ^= 1;
    scratch.write(file, bytes);
    EXPECT_THAT([&] { generate("damaged"); }, fails_with(file.string(), "checksum"));
    scratch.write(file, bytes.substr(0, bytes.size() / 2));
    EXPECT_THAT([&] { generate("damaged"); }, fails_with(file.string(), "damaged"));

    const JobId resuming = client->engine().post(request::Resume{.run = "damaged", .more = {.steps = 1}});
    const auto ended = client->await<event::Ended>(resuming);
    EXPECT_EQ(ended.remedy, Remedy::earlier_checkpoint);
    EXPECT_THAT(ended.error, testing::Not(testing::HasSubstr("--"))) << "the window shows it too";
}

TEST_F(Jobs, DamageToTheTextIsNoticedAlsoInAFork) {
    train(training("parent", 3));
    const fs::path folder =
        train(request::Fork{.checkpoint = "parent@last", .name = "fork", .options = {.duration = {.steps = 1}}}).folder;
    std::string bytes = contents_of(folder / "training.tokens");
    bytes.replace(0, sizeof(Token), sizeof(Token), '\0');  // Another token of the vocabulary.
    scratch.write(folder / "training.tokens", bytes);
    const request::Resume resume{.run = "fork", .more = {.steps = 1}, .skips_damaged = true};
    EXPECT_THAT([&] { train(resume); }, fails_with("training.tokens", "checksum", "training.xxh3"));
    fs::remove(folder / "training.xxh3");
    EXPECT_EQ(train(resume).now.step, 5);
}

TEST_F(Jobs, ADatabaseThatIsNewerOrDamagedIsLeftUntouched) {
    client->ask(request::ListRuns{});
    restart();
    std::string newer = contents_of(scratch / "home/library.sqlite");
    constexpr size_t low_byte_of_user_version = 63;
    newer.at(low_byte_of_user_version) = 99;
    for (const auto& [bytes, message] :
         {std::pair(newer, "newer Parrotlet"), {std::string(5000, 'x'), "library.sqlite is damaged"}}) {
        const fs::path file = scratch.write("home/library.sqlite", bytes);
        EXPECT_THAT([&] { train(training("new", 1)); }, fails_with(message));
        EXPECT_TRUE(contents_of(file) == bytes);
    }
}

TEST_F(Jobs, SeveralEnginesShareANewLibrary) {
    std::vector<std::future<parrotlet::Run>> runs;
    for (const std::string name : {"a", "b", "c", "d"}) {
        runs.push_back(std::async(std::launch::async, [this, name] {
            request::Train request = training(name, 300);
            request.device.threads = 1;
            return Client(scratch / "home").ask<event::RunAdvanced>(request).run;
        }));
    }
    for (std::future<parrotlet::Run>& run : runs) EXPECT_EQ(losses(run.get().name).size(), 300);
}

TEST(Repetition, RatesAreRoundedOnlyWhereTheRunCouldNotRepeatAnyway) {
    parrotlet::Run run{.settings = {.learning_rate = 0.0123456789}, .schedule = {.end = {.step = 100}}};
    EXPECT_THAT(command_to_repeat(run, "again"), testing::HasSubstr(" --lr 0.0123456789 "));
    run.schedule.end.seconds = 60;
    EXPECT_THAT(command_to_repeat(run, "again"), testing::HasSubstr(" --lr 0.01235 "));
}

TEST(Repetition, AnArchitectureThatNoOptionNamesIsLeftToItsConfigFile) {
    parrotlet::Run run;
    run.source.config_file = "/shape.json";
    run.settings.model.architecture = Architecture::qwen2;
    EXPECT_THAT(command_to_repeat(run, "again"), testing::HasSubstr(" --config /shape.json --layers "));
}

}  // namespace
}  // namespace parrotlet::test
