// The command line's end of the engine: posts a job, waits for it, and prints results as text or JSON.
#pragma once

#include <deque>
#include <nlohmann/json.hpp>

#include "engine/jobs/engine.h"

namespace parrotlet::cli {

using Json = nlohmann::ordered_json;

class Terminal {
public:
    Terminal(const std::filesystem::path& home, bool json);

    /// Passes the job's events to `handler`, and throws if the job fails. Ctrl+C pauses the job; a second one quits.
    void run(Request request, const std::function<void(const Event&)>& handler = on_events());

    [[nodiscard]] bool json() const { return json_; }

    /// Prints one line of standard output: `fields` with --json, and otherwise `text`.
    void print(const Json& fields, const std::string& text) const;

private:
    bool json_;
    std::mutex mutex_;
    std::condition_variable arrived_;
    std::deque<Event> events_;
    Engine engine_;
};

/// Without the control characters by which a model's or a file's text could command the terminal.
std::string printable(std::string_view text);

}  // namespace parrotlet::cli
