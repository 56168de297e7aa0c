// Drives an engine as a front end would, and waits for what it says.
#pragma once

#include <map>

#include "engine/jobs/engine.h"

namespace parrotlet::test {

/// An engine, and all that it has said.
class Client {
public:
    explicit Client(const std::filesystem::path& home)
        : engine_(home, [this](JobId job, Event event) {
              const std::scoped_lock lock(mutex_);
              events_[job].push_back(std::move(event));
              arrived_.notify_all();
          }) {}

    Engine& engine() { return engine_; }

    /// The job's latest event of this kind, once there is one that is `wanted`. Throws if the job ends without.
    template <class Kind>
    Kind await(JobId job, const std::function<bool(const Kind&)>& wanted = [](const Kind&) { return true; }) {
        std::unique_lock lock(mutex_);
        for (const std::vector<Event>& events = events_[job];; arrived_.wait(lock)) {
            for (size_t index = events.size(); index-- > 0;) {
                if (const Kind* event = std::get_if<Kind>(&events[index]); event != nullptr && wanted(*event))
                    return *event;
            }
            if (const auto* ended = events.empty() ? nullptr : std::get_if<event::Ended>(&events.back()))
                throw std::runtime_error(ended->error);
        }
    }

    parrotlet::Run await_step(JobId job, size_t step) {
        return await<event::RunAdvanced>(job, [step](const auto& advanced) { return advanced.run.now.step >= step; })
            .run;
    }

    /// Runs a job to its end, and throws its error.
    template <class Kind = event::Ended>
    Kind ask(Request request) {
        const JobId job = engine_.post(std::move(request));
        if (const std::string error = await<event::Ended>(job).error; !error.empty()) throw std::runtime_error(error);
        return await<Kind>(job);
    }

    /// Of the jobs that have ended so far.
    std::vector<std::string> errors() {
        const std::scoped_lock lock(mutex_);
        std::vector<std::string> all;
        for (const auto& [job, events] : events_) {
            const auto* ended = events.empty() ? nullptr : std::get_if<event::Ended>(&events.back());
            if (ended != nullptr && !ended->error.empty()) all.push_back(ended->error);
        }
        return all;
    }

private:
    std::mutex mutex_;
    std::condition_variable arrived_;
    std::map<JobId, std::vector<Event>> events_;
    Engine engine_;
};

}  // namespace parrotlet::test
