// A fixture that runs the real parrotlet-cli, in a folder with a text and a library of its own.
#pragma once

#include <QProcess>
#include <nlohmann/json.hpp>

#include "tests/support/scratch.h"

namespace parrotlet::test {

using nlohmann::json;
using testing::HasSubstr;

struct Outcome {
    int status = 0;
    std::string output;
    std::string errors;
};

class CommandLine : public testing::Test {
protected:
    CommandLine() {
        std::string text;
        for (int line = 0; line < 300; ++line) text += "The " + std::to_string(line * 7) + " parrots flew home.\n";
        scratch.write("text.txt", text);
        environment.insert("PARROTLET_HOME", (scratch / "home").c_str());
    }

    std::unique_ptr<QProcess> start(const QString& arguments) const {
        auto process = std::make_unique<QProcess>();
        process->setWorkingDirectory((scratch / ".").c_str());
        process->setProcessEnvironment(environment);
        const QStringList line = launcher + QStringList(program.c_str()) + QProcess::splitCommand(arguments);
        process->start(line.front(), line.sliced(1));
        return process;
    }

    static Outcome finish(QProcess& process) {
        process.closeWriteChannel();
        process.waitForFinished(-1);
        return {.status = process.exitStatus() == QProcess::NormalExit ? process.exitCode() : -1,
                .output = process.readAllStandardOutput().toStdString(),
                .errors = process.readAllStandardError().toStdString()};
    }

    Outcome run(const QString& arguments) const { return finish(*start(arguments)); }

    std::vector<json> rows(const QString& arguments) const {
        const Outcome outcome = run(arguments + " --json");
        if (outcome.status != 0) throw std::runtime_error(outcome.errors);
        std::vector<json> parsed;
        std::istringstream lines(outcome.output);
        for (std::string line; std::getline(lines, line);) parsed.push_back(json::parse(line));
        return parsed;
    }

    json result(const QString& arguments) const { return rows(arguments).at(0); }
    json train(const QString& more = {}) const {
        return result("train text.txt --name birds --steps 60 --layers 1 --width 32 " + more);
    }

    std::unique_ptr<QProcess> start_endless_training() const {
        auto process = start(
            "train text.txt --name endless --steps 100000000 --layers 1 --width 32 --batch 4 --save-every 200 --json");
        await_step(*process, "endless", 600);
        return process;
    }

    /// Null if there is no such run.
    json listed(const QString& name) const {
        for (const json& row : rows("runs")) {
            if (row["name"] == name.toStdString()) return row;
        }
        return {};
    }

    void await_step(QProcess& training, const QString& name, int step) const {
        while (training.state() != QProcess::NotRunning && listed(name)["step"] < step) training.waitForFinished(20);
    }

    std::filesystem::path program = std::filesystem::canonical("/proc/self/exe").parent_path() / "../bin/parrotlet-cli";
    QStringList launcher;  ///< A command that goes in front of it.
    Scratch scratch;
    QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
};

}  // namespace parrotlet::test
