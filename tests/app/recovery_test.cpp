// The promises of docs/storage.md, with the real program: kills, full disks, damage, lost GPUs and divergence.
#include <csignal>
#include <thread>

#include "tests/app/command_line.h"

namespace parrotlet::test {
namespace {

namespace fs = std::filesystem;

class Recovery : public CommandLine {
protected:
    static QString training(const QString& name, const QString& more) {
        return QString("train text.txt --json --layers 1 --width 32 --context 16 --batch 4 --dropout 0.1 --name %1 %2")
            .arg(name, more);
    }

    /// By name, of every run.
    std::vector<fs::path> files_called(const std::string& name) const {
        std::vector<fs::path> files;
        for (const fs::path& file : fs::recursive_directory_iterator(scratch / "home/runs")) {
            if (file.filename().string().ends_with(name)) files.push_back(file);
        }
        return files;
    }

    std::vector<double> losses(const QString& name) const {
        std::vector<double> all;
        for (const json& row : rows("metrics " + name)) all.push_back(row["loss"]);
        return all;
    }

    /// Of the only two runs.
    void expect_same_bits(int steps) const {
        EXPECT_EQ(losses("whole").size(), steps);
        EXPECT_TRUE(losses("broken") == losses("whole"));
        const std::vector<fs::path> files = files_called("step-" + std::to_string(steps) + ".weights.safetensors");
        ASSERT_EQ(files.size(), 2);
        EXPECT_TRUE(contents_of(files[0]) == contents_of(files[1]));
    }

    /// False if it ends without.
    static bool says(QProcess& process, const char* words) {
        process.setReadChannel(QProcess::StandardError);
        for (QByteArray said; !(said += process.readAllStandardError()).contains(words);) {
            if (!process.waitForReadyRead(120'000)) return false;
        }
        return true;
    }

    void use_faulty_vulkan() {
        environment.insert("LD_LIBRARY_PATH", (program.parent_path() / "../tests/faulty").c_str());
        result(training("whole", "--steps 300 --save-every 20 --device vulkan"));
    }

    Outcome train_until(const char* fault) {
        const auto process = start(training("broken", "--steps 300 --save-every 20 --device vulkan"));
        await_step(*process, "broken", 45);
        scratch.write(fault, "");
        return finish(*process);
    }
};

/// PARROTLET_KILLS asks for more of them.
TEST_F(Recovery, ARunThatIsKilledAtRandomEndsAsAnUnbrokenOne) {
    const QString plan = "--steps 3000 --save-every 7";
    const auto start_of_whole = std::chrono::steady_clock::now();
    result(training("whole", plan));
    const auto whole = std::chrono::steady_clock::now() - start_of_whole;
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): so that it repeats
    int kills = 0, kills_in_a_save = 0;
    while (kills < std::max(qEnvironmentVariableIntValue("PARROTLET_KILLS"), 10) && !HasFailure()) {
        for (json run; run["status"] != "finished"; run = listed("broken")) {
            const auto process = start(run["name"].is_null() ? training("broken", plan) : "resume broken");
            std::this_thread::sleep_for(whole * std::uniform_real_distribution(0.0, 0.3)(random));
            process->kill();
            const Outcome outcome = finish(*process);
            ASSERT_LE(outcome.status, 0) << outcome.errors;
            ASSERT_THAT(listed("broken")["status"], testing::AnyOf(json(), json("interrupted"), json("finished")));
            kills += outcome.status < 0;
            kills_in_a_save += !files_called("safetensors.partial").empty();
        }
        expect_same_bits(3000);
        result("delete broken");
    }
    std::cout << kills << " kills, of which " << kills_in_a_save << " left a checkpoint half written\n";
}

TEST_F(Recovery, ARunOutlastsASuspendAndASecondProcessCannotTakeIt) {
    result(training("whole", "--steps 6000"));
    const auto process = start(training("broken", "--steps 6000"));
    ASSERT_TRUE(says(*process, "Training"));
    kill(static_cast<pid_t>(process->processId()), SIGSTOP);
    EXPECT_THAT(run("resume broken").errors, HasSubstr("is training"));
    std::this_thread::sleep_for(std::chrono::milliseconds(1500));
    kill(static_cast<pid_t>(process->processId()), SIGCONT);
    finish(*process);
    expect_same_bits(6000);
}

TEST_F(Recovery, ARunGoesOnOnTheOtherDevice) {
    result(training("both", "--steps 40 --device cpu"));
    EXPECT_THAT(run("resume both --steps 40 --device vulkan").errors, testing::Not(HasSubstr("afresh")));
    EXPECT_EQ(result("resume both --steps 40 --device cpu")["step"], 120);
    const std::vector<double> all = losses("both");
    for (const size_t step : {40, 80}) EXPECT_NEAR(all.at(step), all.at(step - 1), (all.front() - all.back()) / 4);
}

TEST_F(Recovery, AFullDiskHoldsTheRunUntilThereIsRoom) {
    const json whole = result(training("whole", "--steps 8000 --save-every 500"));
    fs::create_directory(scratch / "small");
    environment.insert("PARROTLET_HOME", (scratch / "small").c_str());
    launcher = {"unshare", "-Urm", "sh", "-c", R"(mount -t tmpfs -o size=16m none small && exec "$0" "$@")"};
    if (run("runs").status != 0) GTEST_SKIP() << "this machine lets no user mount a small disk";

    const auto process = start(training("broken", "--steps 8000 --save-every 500"));
    ASSERT_TRUE(says(*process, "validation"));
    const std::string ballast = "/proc/" + std::to_string(process->processId()) + "/cwd/small/ballast";
    std::ofstream(ballast) << std::string(16 << 20, 'x');
    ASSERT_TRUE(says(*process, "cannot be saved"));
    fs::remove(ballast);
    ASSERT_TRUE(says(*process, "goes on"));
    EXPECT_EQ(json::parse(finish(*process).output)["val_bits_per_byte"], whole["val_bits_per_byte"]);
}

TEST_F(Recovery, AReadOnlyFolderHoldsTheRunAndKeepsItsCheckpoint) {
    if (geteuid() == 0) launcher = {"unshare", "-U"};  // Without root's right to write anywhere.
    if (run("runs").status != 0) GTEST_SKIP() << "root cannot give up its rights on this machine";
    const auto process = start(training("broken", "--steps 8000 --save-every 100"));
    await_step(*process, "broken", 300);
    const fs::path folder = fs::directory_iterator(scratch / "home/runs")->path();
    fs::permissions(folder, fs::perms::owner_write, fs::perm_options::remove);
    ASSERT_TRUE(says(*process, "Permission denied"));
    process->terminate();
    EXPECT_THAT(finish(*process).errors, HasSubstr("keeps its last checkpoint"));
    EXPECT_EQ(listed("broken")["status"], "interrupted");
    EXPECT_EQ(run("generate broken@last").status, 0);

    fs::permissions(folder, fs::perms::owner_write, fs::perm_options::add);
    result("resume broken");
    result(training("whole", "--steps 8000"));
    expect_same_bits(8000);
}

TEST_F(Recovery, ADamagedCheckpointGivesWayToTheOneBefore) {
    result(training("broken", "--steps 200"));
    EXPECT_LE(files_called("weights.safetensors").size(), 3);
    const fs::path file = files_called("step-200.weights.safetensors").at(0);
    std::string bytes = contents_of(file);
    bytes[bytes.size() / 2] ^= 1;
    scratch.write(file, bytes);
    EXPECT_THAT(run("generate broken@last").errors, testing::AllOf(HasSubstr("checksum"), HasSubstr("(broken@")));
    EXPECT_THAT(run("resume broken --steps 5").errors,
                testing::AllOf(HasSubstr("damaged"), HasSubstr("--skip-damaged")));
    EXPECT_THAT(run("prune broken").errors, HasSubstr("damaged"));
    EXPECT_TRUE(contents_of(file) == bytes);

    EXPECT_THAT(run("resume broken --skip-damaged").errors, HasSubstr("went back to step"));
    result(training("whole", "--steps 200"));
    expect_same_bits(200);

    for (const fs::path& state : files_called("step-200.optimizer.safetensors")) scratch.write(state, "torn");
    EXPECT_THAT(run("resume broken --steps 5").errors, HasSubstr("starts afresh"));
    EXPECT_EQ(listed("broken")["step"], 205);
}

TEST_F(Recovery, ADatabaseWithDamagedPagesIsNotOverwritten) {
    result(training("whole", "--steps 5"));
    std::string bytes = contents_of(scratch / "home/library.sqlite");
    std::fill(bytes.begin() + 4096, bytes.end(), 'x');
    scratch.write("home/library.sqlite", bytes);
    for (const QString& command : {QString("runs"), training("new", "--steps 5"), QString("delete whole")})
        EXPECT_THAT(run(command).errors, HasSubstr("library.sqlite is damaged"));
    EXPECT_TRUE(contents_of(scratch / "home/library.sqlite") == bytes);
    EXPECT_FALSE(files_called("step-5.weights.safetensors").empty());
}

TEST_F(Recovery, ALostGpuIsOpenedAgain) {
    use_faulty_vulkan();
    EXPECT_THAT(train_until("lose-once").errors, HasSubstr("stopped answering, so training went back"));
    expect_same_bits(300);
}

TEST_F(Recovery, AnExhaustedGpuGetsLessAtATime) {
    use_faulty_vulkan();
    const Outcome outcome = train_until("exhaust-once");
    EXPECT_THAT(outcome.errors, HasSubstr("ran out of memory, so training went back"));
    EXPECT_NEAR(losses("broken").at(299), losses("whole").at(299), 0.1);
}

TEST_F(Recovery, AGpuThatStaysLostGivesWayToTheCpu) {
    use_faulty_vulkan();
    EXPECT_THAT(train_until("lose-always").errors, HasSubstr("on the CPU (--device cpu)"));
    EXPECT_EQ(result("resume broken --device cpu")["status"], "finished");
    EXPECT_NEAR(losses("broken").at(299), losses("whole").at(299), 0.1);
}

TEST_F(Recovery, ADivergingRunGoesBackWithALowerRate) {
    const double calm = result(training("calm", "--steps 400"))["val_bits_per_byte"];
    const Outcome outcome = run("fork calm@last --name wild --steps 400 --optimizer adamw --lr 10 --json");
    EXPECT_THAT(outcome.errors, HasSubstr("lowered the learning rate to 2.5"));
    EXPECT_LE(json::parse(outcome.output)["val_bits_per_byte"].get<double>(), 1.2 * calm);
    const std::vector<double> all = losses("wild");
    EXPECT_LT(all.at(799), all.front());
    EXPECT_THAT(run("fork calm --name brief --steps 4 --optimizer adamw --lr 10").errors, HasSubstr("diverged"));
    EXPECT_THAT(run("fork calm --name calm@400 --steps 4").errors, HasSubstr("stands for a checkpoint"));
}

TEST_F(Recovery, ImpossibleFilesAreRefusedWithinLittleMemory) {
    result(training("small", "--steps 1"));
    result("export small folder");
    const std::string huge = std::string(5, '\0') + '\1' + std::string(2, '\0'), none(8, '\0');
    const std::string gguf = std::string("GGUF\3") + std::string(3, '\0'), filler(1000, ' ');
    scratch.write("tensors.gguf", gguf + huge + none + filler);
    scratch.write("values.gguf", gguf + none + huge + filler);
    scratch.write("folder/model.safetensors", huge + "{}" + filler);
    scratch.write("nested.json", std::string(5'000'000, '['));
    scratch.write("nested.gbnf", "root ::= " + std::string(1'000'000, '('));
    scratch.write("repeated.gbnf", R"(root ::= (((("a"{1000}){1000}){1000}){4000000000}))");
    scratch.write("wide.json", R"({"model_type": "llama", "vocab_size": 99999999999, "hidden_size": 64,
        "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 1, "max_position_embeddings": 8})");
#ifndef SANITIZED
    launcher = {"prlimit", "--data=300000000"};
#endif
    for (const char* command :
         {"generate tensors.gguf", "generate values.gguf", "generate ./folder", "data nested.json",
          "generate small --json-schema nested.json", "generate small --grammar nested.gbnf",
          "generate small --grammar repeated.gbnf", "bench train --config wide.json --batch 1"}) {
        const Outcome outcome = run(QString(command) + " --device cpu --threads 2");
        EXPECT_EQ(outcome.status, 1) << command;
        EXPECT_THAT(outcome.errors, testing::Not(HasSubstr("not enough memory"))) << command;
    }
}

}  // namespace
}  // namespace parrotlet::test
