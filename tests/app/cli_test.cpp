// Runs the real parrotlet-cli, as a script would.
#include <csignal>

#include "tests/app/command_line.h"

namespace parrotlet::test {
namespace {

TEST_F(CommandLine, TrainsListsRenamesAndDeletes) {
    const json trained = train();
    EXPECT_EQ(trained["run"], "birds");
    EXPECT_EQ(trained["step"], 60);
    EXPECT_GT(trained["parameters"].get<int>(), 10'000);
    EXPECT_GT(trained["seconds"].get<double>(), 0);
    EXPECT_LT(trained["val_bits_per_byte"].get<double>(), 2);

    const std::vector<json> metrics = rows("metrics birds");
    ASSERT_EQ(metrics.size(), 60);
    EXPECT_FALSE(metrics.front().contains("val_loss"));
    EXPECT_LT(metrics.back()["val_loss"].get<double>(), metrics.front()["loss"].get<double>());

    EXPECT_EQ(result("resume birds --steps 010")["step"], 70) << "not octal";
    EXPECT_EQ(result("rename birds parrots")["run"], "parrots");
    EXPECT_EQ(result("runs")["status"], "finished");
    EXPECT_EQ(result("delete parrots")["run"], "parrots");
    EXPECT_TRUE(rows("runs").empty());
}

TEST_F(CommandLine, EvaluatesAsValidationDoes) {
    scratch.write("test.txt", "The 12 parrots flew home.\r\nThe 5 parrots flew.\r\n");
    const json trained = train("--val test.txt --precision f32");
    const json scored = result("eval birds test.txt --per-token");
    EXPECT_EQ(scored["bits_per_byte"].get<double>(), trained["val_bits_per_byte"].get<double>());
    EXPECT_EQ(scored["logprobs"].size() + 1, scored["ids"].size());
    EXPECT_EQ(result("tokenize birds text.txt")["ids"], result("eval birds text.txt --per-token")["ids"]);
}

TEST_F(CommandLine, GeneratesAndChats) {
    train();
    const json greedy = result("generate birds --prompt The --temperature 0 --tokens 12");
    EXPECT_EQ(greedy["stop"], "length");
    EXPECT_EQ(greedy["ids"].size(), 12);
    EXPECT_THAT(greedy["text"].get<std::string>(), HasSubstr("parrots flew"));
    EXPECT_EQ(result("generate birds --prompt The --temperature 0 --tokens 12 --device vulkan --precision f32"),
              greedy);
    EXPECT_EQ(result("chat birds --message The --temperature 0 --tokens 12"), greedy);
    EXPECT_GT(result("chat birds --message The --tokens 12 --ignore-eos --timings")["tokens_per_second"].get<double>(),
              0);
    EXPECT_EQ(result("generate birds --prompt 🦜 --seed 4"), result("generate birds --prompt 🦜 --seed 4"));

    const json stopped = result("generate birds --prompt The --temperature 0 --stop \"ts fl\"");
    EXPECT_EQ(stopped["stop"], "string");
    EXPECT_THAT(stopped["text"].get<std::string>(), testing::EndsWith("parro"));

    const auto chat = start("chat birds --temperature 0 --tokens 12");
    chat->write("The\n");
    EXPECT_EQ(finish(*chat).output, "The" + greedy["text"].get<std::string>() + '\n');
}

TEST_F(CommandLine, CtrlCSavesTheRun) {
    const auto training = start_endless_training();
    EXPECT_EQ(result("runs")["status"], "training");
    kill(static_cast<pid_t>(training->processId()), SIGINT);
    const Outcome outcome = finish(*training);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(result("runs")["status"], "paused");
    EXPECT_EQ(result("resume endless --steps 1")["step"], json::parse(outcome.output)["step"].get<int>() + 1);
}

TEST_F(CommandLine, AFailureIsOneLineAndWrongUsageHasItsOwnStatus) {
    scratch.write("empty.txt", "");
    for (const char* arguments : {"train empty.txt --name a", "train text.txt --name a --width 50 --heads 4",
                                  "generate nobody", "resume nobody"}) {
        const Outcome outcome = run(arguments);
        EXPECT_EQ(outcome.status, 1) << arguments;
        EXPECT_THAT(outcome.errors, testing::MatchesRegex("error: [^\n]+\n"));
        EXPECT_EQ(outcome.output, "");
    }
    for (const char* arguments : {"", "fly", "train --name a", "train text.txt", "train text.txt --name a --steps -1",
                                  "train text.txt --name a --steps 1 --minutes 1", "runs --device abacus",
                                  "generate a --seed 99999999999999999999", "generate a --top-p nan"}) {
        EXPECT_EQ(run(arguments).status, 2) << arguments;
    }
    EXPECT_TRUE(rows("runs").empty());
}

TEST_F(CommandLine, AnErrorCannotCommandTheTerminal) {
    EXPECT_THAT(run("resume \033[2J").errors, HasSubstr("\uFFFD[2J"));
}

TEST_F(CommandLine, OutputThatIsLostIsAFailure) {
    launcher = {"sh", "-c", R"(exec "$0" "$@" >/dev/full)"};
    const Outcome outcome = run("data text.txt --print");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.errors, HasSubstr("standard output"));
}

TEST_F(CommandLine, WorksWithoutAVulkanDriver) {
    EXPECT_GT(rows("devices").size(), 1);
    environment.insert("VK_ICD_FILENAMES", (scratch / "none.json").c_str());
    environment.remove("VK_DRIVER_FILES");
    EXPECT_EQ(rows("devices").size(), 1);
    EXPECT_THAT(run("train text.txt --name birds --device vulkan").errors, HasSubstr("no Vulkan device"));
    EXPECT_EQ(train()["step"], 60);
}

TEST_F(CommandLine, ExportsARunAndOpensTheResult) {
    train();
    const json original = result("generate birds --prompt The --temperature 0 --tokens 12");
    for (const QString out : {"birds-hf", "birds.gguf", "birds@last.gguf"}) {
        EXPECT_EQ(result("export birds " + out + " --type f32")["path"],
                  std::filesystem::weakly_canonical(scratch / out.toStdString()).string());
        EXPECT_EQ(result("generate " + out + " --prompt The --temperature 0 --tokens 12"), original);
        EXPECT_THAT(run("export birds@last " + out).errors, HasSubstr("--force"));
    }
    EXPECT_THAT(run("export birds birds.gguf --type q4_0 --force").output,
                testing::AllOf(HasSubstr("nats a token"), HasSubstr("ollama create birds")));
    EXPECT_THAT(run("export birds.gguf ./birds.gguf --force").errors, HasSubstr("being exported"));
    result("chat birds.gguf --message The");
    EXPECT_EQ(result("models")["type"], "q4_0");
}

TEST_F(CommandLine, ChecksAndProfilesAVulkanDevice) {
    const std::vector<json> report = rows("check");
    EXPECT_EQ(report.front()["id"], "vulkan:0");
    EXPECT_EQ(report.at(1)["variant"], "f32");
    EXPECT_EQ(report.at(2)["passed"], true);
    EXPECT_GT(report.at(2)["tiles"].size(), 1);
    int runs = 0;
    for (const json& row : report) runs += row.value("runs", 0);
    EXPECT_EQ(report.back()["dispatches"], runs);
    EXPECT_THAT(report.back()["barriers"].get<int>(), testing::AllOf(testing::Gt(0), testing::Lt(runs)));
    EXPECT_THAT(run("check --device cpu").output, HasSubstr("attention gradient"));
    EXPECT_THAT(run("train text.txt --name a --device vulkan --kernels bf16").errors, HasSubstr("no bf16 kernels"));
}

TEST_F(CommandLine, BenchmarksAShape) {
    scratch.write(
        "shape.json",
        R"({"model_type": "gpt2", "vocab_size": 50, "n_embd": 16, "n_layer": 1, "n_head": 2, "n_positions": 8})");
    EXPECT_GT(result("bench train --config shape.json --batch 2 --seconds 0")["tokens_per_second"].get<double>(), 0);
    double profiled_speeds = 0;
    for (const json& row : rows("bench train --config shape.json --batch 2 --seconds 0 --profile"))
        profiled_speeds += row.value("gflops_per_second", 0.0);
    EXPECT_GT(profiled_speeds, 0);
    for (const QString type : {"f16", "q4_0"}) {
        const json timed =
            rows("bench generate --config shape.json --seconds 0 --depth 9 --profile --type " + type).back();
        EXPECT_GT(timed["tokens_per_second"].get<double>(), 0);
    }
    EXPECT_GT(result("bench tokenizer text.txt --vocab 300")["tokens"].get<int>(), 1500);
    EXPECT_GT(
        result("bench generate --config shape.json --type f32 --seconds 0")["prompt_tokens_per_second"].get<double>(),
        0);
}

}  // namespace
}  // namespace parrotlet::test
