#include "app/window/engine_bridge.h"

namespace parrotlet::window {

EngineBridge::EngineBridge(const std::filesystem::path& home)
    : engine_(home, [this](JobId job, Event event) {
          QMetaObject::invokeMethod(
              this, [this, job, event = std::move(event)] { deliver(job, event); }, Qt::QueuedConnection);
      }) {}

JobId EngineBridge::post(Request request, QObject* receiver, EventHandler handler) {
    const auto complete = [this](DeviceChoice& choice) {
        if (choice.id == "auto") choice.id = usual_device.id;
        if (choice.threads == 0) choice.threads = usual_device.threads;
    };
    std::visit(
        [&](auto& kind) {
            if constexpr (requires { kind.device; }) complete(kind.device);
            if constexpr (requires { kind.model.device; }) complete(kind.model.device);
        },
        request);
    const JobId job = engine_.post(std::move(request));
    subscribers_[job] = {.receiver = receiver, .handler = std::make_shared<const EventHandler>(std::move(handler))};
    return job;
}

void EngineBridge::abandon(JobId job) {
    if (subscribers_.erase(job) != 0) engine_.interrupt(job, Interruption::stop);
}

void EngineBridge::deliver(JobId job, const Event& event) {
    const auto found = subscribers_.find(job);
    if (found == subscribers_.end()) return;
    const Subscriber subscriber = found->second;  // A copy, since the handler may abandon its own job.
    if (std::holds_alternative<event::Ended>(event)) subscribers_.erase(found);
    if (subscriber.receiver) (*subscriber.handler)(event);
}

void LatestJob::post(Request request, EventHandler handler) {
    abandon();
    job_ = engine_.post(std::move(request), receiver_, [this, handler = std::move(handler)](const Event& event) {
        if (std::holds_alternative<event::Ended>(event)) job_ = 0;
        handler(event);
    });
}

}  // namespace parrotlet::window
