// Requests in random orders, which do not wait for each other.
#include <thread>

#include "engine/text/stories.h"
#include "tests/engine/client.h"
#include "tests/support/scratch.h"

namespace parrotlet::test {
namespace {

constexpr size_t steps = 400;

request::Train training(const std::string& name) {
    const std::vector<std::string> stories = write_stories(3);
    return {.name = name,
            .text = {.pasted = stories[0] + stories[1] + stories[2]},
            .options = {.duration = {.steps = steps}, .layers = 1, .width = 32, .context = 16, .batch = 4},
            .device = {.id = "cpu", .threads = 2}};
}

class Queue : public testing::TestWithParam<unsigned> {
protected:
    void act_at_random() {
        const std::string name(1, "ab"[random() % 2]);
        switch (random() % 10) {
            case 0:
            case 1: post(training(name)); break;
            case 2: post(request::Resume{.run = name, .device = training(name).device}); break;
            case 3:
            case 4: interrupt(); break;
            case 5:
            case 6: post(request::Chat{.model = {.name = name}, .message = "One", .sampling = {.tokens = 9}}); break;
            case 7:
                post(
                    request::Export{.model = name, .options = {.destination = scratch / "out.gguf", .replaces = true}});
                break;
            case 8: post(request::DeleteRun{name}); break;
            default: quit();
        }
    }

    void post(Request request) { jobs.push_back(client->engine().post(std::move(request))); }
    void interrupt() {
        if (!jobs.empty())
            client->engine().interrupt(jobs[random() % jobs.size()],
                                       random() % 2 == 0 ? Interruption::pause : Interruption::stop);
    }
    void quit() {
        for (const std::string& error : client->errors())
            EXPECT_THAT(error, testing::ContainsRegex(
                                   "already a run|no run called|is training|no checkpoint yet|has just been"));
        client.reset();
        client = std::make_unique<Client>(scratch / "home");
        jobs.clear();
    }

    static std::string last_weights(const parrotlet::Run& run) {
        return contents_of(run.folder / ("step-" + std::to_string(steps) + ".weights.safetensors"));
    }

    std::mt19937 random{GetParam()};
    Scratch scratch;
    std::unique_ptr<Client> client = std::make_unique<Client>(scratch / "home");
    std::vector<JobId> jobs;
};

TEST_P(Queue, WhateverTheOrderEachRunThatIsLeftEndsAsAnUndisturbedOne) {
    for (int turn = 0; turn < 80; ++turn) {
        act_at_random();
        std::this_thread::sleep_for(std::chrono::microseconds(random() % (1U << (random() % 17))));
    }
    quit();
    const std::vector<parrotlet::Run> runs = client->ask<event::RunsListed>(request::ListRuns{}).runs;
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(scratch / "home/runs"), {}), runs.size());
    const std::string wanted = last_weights(client->ask<event::RunAdvanced>(training("undisturbed")).run);
    ASSERT_FALSE(wanted.empty());
    for (const parrotlet::Run& run : runs) {
        EXPECT_THAT(run.status, testing::AnyOf(RunStatus::paused, RunStatus::stopped, RunStatus::finished));
        client->ask(request::Resume{.run = run.name, .device = training("").device});
        EXPECT_TRUE(last_weights(run) == wanted);
    }
}

INSTANTIATE_TEST_SUITE_P(Seeded, Queue, testing::Range(1U, 13U));

}  // namespace
}  // namespace parrotlet::test
