#include "engine/jobs/engine.h"

#include "engine/error.h"
#include "engine/jobs/jobs.h"
#include "engine/text/utf8.h"

namespace parrotlet {

struct Engine::Entry {
    Entry(JobId id, Request request) : id(id), request(std::move(request)) {}

    JobId id;
    Request request;
    std::atomic<Interruption> interruption = Interruption::none;
    std::stop_source stop;
    std::unique_ptr<JobContext> context;
    std::unique_ptr<Job> job;

    [[nodiscard]] bool is_training() const {
        return std::holds_alternative<request::Train>(request) || std::holds_alternative<request::Resume>(request) ||
               std::holds_alternative<request::Fork>(request);
    }

    void interrupt(Interruption kind) {
        interruption = std::max(interruption.load(), kind);
        stop.request_stop();
    }

    /// Returns how the job ended, if it did.
    std::optional<event::Ended> take_turn(Workspace& workspace, const Listener& listener) {
        try {
            if (!job) {
                const auto emit = [this, &listener](Event event) { listener(id, std::move(event)); };
                context = std::make_unique<JobContext>(JobContext{
                    .workspace = workspace, .emit = emit, .interruption = interruption, .stop = stop.get_token()});
                job = std::make_unique<Job>(
                    std::visit([&](const auto& kind) { return perform(*context, kind); }, request));
            }
            workspace.devices().on_tuning = [this](const gpu::DeviceInfo& device) {
                context->emit(event::TuningBegan{device.name});
            };
            workspace.devices().stop = context->stop;
            const bool has_ended = job->advance();
            context->seconds_lost += workspace.devices().take_tuning_seconds();
            return has_ended ? std::optional(event::Ended{}) : std::nullopt;
        } catch (const Cancelled&) {
            return event::Ended{.cancelled = true};
        } catch (const std::bad_alloc&) {
            return event::Ended{.error = "there is not enough memory; close other programs, or choose a smaller model"};
        } catch (const Remediable& error) {
            return event::Ended{.error = repair_utf8(error.what()), .remedy = error.remedy};
        } catch (const std::exception& error) {
            if (is_damage_to_the_database(error)) {
                const std::string home = repair_utf8(workspace.home().string());
                return event::Ended{
                    .error = fmt::format("library.sqlite is damaged; put a backup of the library in {}", home)};
            }
            if (gpu::fault_behind(error) != gpu::Fault::lost) return event::Ended{.error = repair_utf8(error.what())};
            workspace.abandon_gpus();
            return event::Ended{.error = "the GPU stopped answering; try again, or choose the CPU",
                                .remedy = Remedy::cpu};
        }
    }
};

Engine::Engine(const std::filesystem::path& home, Listener listener)
    : listener_(std::move(listener)), thread_([this, home] { serve(home); }) {}

Engine::~Engine() {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
    for (Entry& entry : entries_) entry.interrupt(Interruption::pause);
    wake_.notify_one();
}

JobId Engine::post(Request request) {
    const std::scoped_lock lock(mutex_);
    entries_.emplace_back(++last_id_, std::move(request));
    wake_.notify_one();
    return last_id_;
}

void Engine::interrupt(JobId job, Interruption interruption) {
    const std::scoped_lock lock(mutex_);
    for (Entry& entry : entries_) {
        if (entry.id == job) entry.interrupt(interruption);
    }
    wake_.notify_one();
}

void Engine::serve(const std::filesystem::path& home) {
    Workspace workspace(home);
    while (Entry* entry = wait_for_turn()) {
        const auto start = gpu::Clock::now();
        std::optional<event::Ended> ended = entry->take_turn(workspace, listener_);
        excuse_others(*entry, seconds_since(start));
        if (!ended) continue;
        entry->job.reset();  // So that its locks are free by the time anyone hears.
        listener_(entry->id, std::move(*ended));
        const std::scoped_lock lock(mutex_);
        entries_.remove_if([&](const Entry& each) { return &each == entry; });
    }
}

/// So that chatting does not use up a timed run.
void Engine::excuse_others(const Entry& entry, double seconds) {
    const std::scoped_lock lock(mutex_);
    for (const Entry& other : entries_) {
        if (&other != &entry && other.context) other.context->seconds_lost += seconds;
    }
}

Engine::Entry* Engine::wait_for_turn() {
    std::unique_lock lock(mutex_);
    while (!closing_ || !entries_.empty()) {
        Entry* training = nullptr;
        for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
            // A run that is interrupted while it waits in line goes ahead, only to end.
            if (entry->is_training() && (entry->job || !entry->stop.stop_requested())) {
                if (training == nullptr) training = &*entry;
            } else if (!entry->job || entry->job->can_advance()) {
                entries_.splice(entries_.end(), entries_, entry);
                return &*entry;
            }
        }
        if (training != nullptr && (!training->job || training->job->can_advance())) return training;
        if (entries_.empty()) {
            wake_.wait(lock);
        } else {
            wake_.wait_for(lock, std::chrono::milliseconds(1));  // For a worker.
        }
    }
    return nullptr;
}

}  // namespace parrotlet
