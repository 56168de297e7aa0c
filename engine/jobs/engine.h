// The engine thread and its queue of jobs. It alone uses the devices and the database.
//
// Jobs take short turns. Training gets a turn only when no other job can use one, and runs train one after another.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "engine/jobs/events.h"
#include "engine/jobs/requests.h"

namespace parrotlet {

using JobId = std::uint64_t;

/// Either one ends any job. Training saves first; `stop` also tests the model a last time, and `pause` overrides it.
enum class Interruption : std::uint8_t { none, stop, pause };

class Engine {
public:
    /// Called on the engine thread.
    using Listener = std::function<void(JobId, Event)>;

    Engine(const std::filesystem::path& home, Listener listener);
    /// Pauses every job, and waits for that.
    ~Engine();

    JobId post(Request request);
    /// Does nothing if the job has ended.
    void interrupt(JobId job, Interruption interruption);

private:
    struct Entry;

    void serve(const std::filesystem::path& home);
    void excuse_others(const Entry& entry, double seconds);
    Entry* wait_for_turn();

    Listener listener_;
    std::mutex mutex_;
    std::condition_variable wake_;
    std::list<Entry> entries_;
    JobId last_id_ = 0;
    bool closing_ = false;
    std::jthread thread_;
};

}  // namespace parrotlet
