// The window's one connection to the engine: jobs go in, and their events come back on the window's thread.
#pragma once

#include <QObject>
#include <QPointer>
#include <map>
#include <memory>

#include "engine/jobs/engine.h"

namespace parrotlet::window {

using EventHandler = std::function<void(const Event&)>;

class EngineBridge : public QObject {
    Q_OBJECT

public:
    explicit EngineBridge(const std::filesystem::path& home);

    /// `handler` hears the job's events for as long as `receiver` lives.
    JobId post(Request request, QObject* receiver, EventHandler handler);
    void interrupt(JobId job, Interruption interruption) { engine_.interrupt(job, interruption); }
    /// Interrupts the job, and drops whatever it still says.
    void abandon(JobId job);

    /// For the requests that leave the device or the threads open.
    DeviceChoice usual_device;

private:
    struct Subscriber {
        QPointer<QObject> receiver;
        std::shared_ptr<const EventHandler> handler;  ///< Shared, as it may hold a whole text or conversation.
    };

    void deliver(JobId job, const Event& event);

    std::map<JobId, Subscriber> subscribers_;
    Engine engine_;
};

/// For a view that cares only about the answer to its latest question.
class LatestJob {
public:
    LatestJob(EngineBridge& engine, QObject* receiver) : engine_(engine), receiver_(receiver) {}

    /// Abandons the job before.
    void post(Request request, EventHandler handler);
    void abandon() { engine_.abandon(std::exchange(job_, 0)); }
    void interrupt(Interruption interruption) { engine_.interrupt(job_, interruption); }
    [[nodiscard]] bool is_running() const { return job_ != 0; }

private:
    EngineBridge& engine_;
    QObject* receiver_;
    JobId job_ = 0;
};

}  // namespace parrotlet::window
