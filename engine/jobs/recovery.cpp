#include "engine/jobs/recovery.h"

#include "engine/error.h"
#include "engine/jobs/training_session.h"
#include "system/stay_awake.h"

namespace parrotlet {
namespace {

/// `auto` means the device that the run was on, if it is still there. There it has the same kernels, if they still
/// work.
gpu::Device& device_to_resume_on(Devices& devices, const Run& run, DeviceChoice choice) {
    const Workload workload{.width = run.settings.model.width};
    if (choice.id == "cpu" || (choice.id == "auto" && run.device_id == "cpu"))
        return devices.choose({.id = "cpu", .threads = choice.threads});
    for (const gpu::DeviceInfo& former : devices.list()) {
        if (former.kind == gpu::DeviceKind::cpu || former.id != run.device_id || former.name != run.device_name)
            continue;
        if (choice.id == "auto") choice.id = former.id;
        const std::vector<std::string> usable = former.features();
        const auto is_usable = [&](const std::string& feature) { return std::ranges::count(usable, feature) > 0; };
        const std::vector<std::string>& used = run.settings.kernels;
        if (!choice.kernels && devices.offer_for(choice.id).info.id == former.id && !used.empty() &&
            std::ranges::all_of(used, is_usable))
            choice.kernels = used;
    }
    return devices.choose(choice, workload);
}

/// The micro-batch stays, for the sake of the same rounding, unless the device is another or has less room now.
void refit(Run& run, const RunFiles& files, gpu::Device& chosen) {
    const gpu::DeviceInfo device = chosen.info();
    RunSettings& settings = run.settings;
    if (!has_precision(device, settings.precision)) settings.precision = precision_on(device, Precision::automatic);
    const size_t base_bytes =
        files.base ? frozen_bytes(*files.base, chosen, settings.precision, settings.origin.is_exact) : 0;
    if (device.name != run.device_name) settings.micro_batch = 0;
    try {
        fit_to_device(settings, device, base_bytes);
    } catch (const std::runtime_error&) {
        settings.micro_batch = 0;
        fit_to_device(settings, device, base_bytes);
    }
}

class Recovery {
public:
    Recovery(JobContext& job, Run& run, const Outset& outset)
        : job_(job), run_(run), outset_(outset), planned_for_(outset.planned_for) {}

    Job attempt() {
        began_at_ = run_.now.step;
        const bool is_fitted = planned_for_ != nullptr;
        gpu::Device& device = is_fitted ? *std::exchange(planned_for_, nullptr) : open_device();
        auto reading = on_worker([this] { return RunFiles(run_); });
        co_yield reading;
        const RunFiles files = reading.get();
        if (!is_fitted) refit(run_, files, device);
        std::shared_ptr<OpenModel> model;
        co_yield open_trainee(job_, device, run_, files, model);
        TrainingSession session(job_, run_, files, std::move(model));
        if (run_.id == 0) outset_.enter();
        co_yield session.train();
    }

    /// Gets the run ready for another attempt. False if this is nothing that one could cure.
    bool recovers_from(const std::exception& error) {
        if (run_.id == 0) return false;
        if (const auto* diverged = dynamic_cast<const Diverged*>(&error)) {
            // No step was good, so the rate is not at fault, and going back would lose one sound checkpoint after
            // another.
            if (diverged->since == began_at_ && run_.settings.precision == Precision::f16) {
                after_overflow();
            } else {
                after_divergence(diverged->since);
            }
        } else if (dynamic_cast<const Damaged*>(&error) != nullptr) {
            after_damage();
        } else if (const gpu::Fault fault = gpu::fault_behind(error); fault != gpu::Fault::none) {
            after_fault(fault);
        } else {
            return false;
        }
        return true;
    }

private:
    gpu::Device& open_device() {
        try {
            return device_to_resume_on(job_.workspace.devices(), run_, outset_.device);
        } catch (const std::runtime_error&) {
            if (faults_ == 0 || job_.stop.stop_requested()) throw;
            offer_the_cpu("cannot be opened again");
        }
    }

    void after_divergence(size_t since) {
        constexpr size_t most = 8;
        if (++divergences_ > most)
            fail("training diverges even at a learning rate of {:.2g}. In f16, try the precision f32",
                 run_.settings.learning_rate);
        run_.settings.learning_rate /= 4;
        go_back_to(checkpoint_before(since));
        note_setback(
            job_, run_,
            fmt::format(
                "training diverged near step {}. It went back to step {}, and lowered the learning rate to {:.2g}",
                since, run_.now.step, run_.settings.learning_rate));
    }

    void after_overflow() {
        run_.settings.precision = Precision::f32;
        go_back_to(checkpoint_before(began_at_ + 1));
        note_setback(job_, run_,
                     fmt::format("the model overflows f16, so training went on from step {} in f32", run_.now.step));
    }

    void after_damage() {
        const Moment earlier = checkpoint_before(run_.now.step);
        if (!outset_.skips_damaged) {
            throw Remediable(fmt::format("the checkpoint at step {} is damaged. The run can go on from step {}",
                                         run_.now.step, earlier.step),
                             Remedy::earlier_checkpoint);
        }
        note_setback(job_, run_,
                     fmt::format("the checkpoint at step {} was damaged, so training went back to step {}",
                                 run_.now.step, earlier.step));
        go_back_to(earlier);
    }

    void after_fault(gpu::Fault fault) {
        constexpr size_t most_at_one_checkpoint = 3;
        const char* event = fault == gpu::Fault::lost ? "stopped answering" : "ran out of memory";
        job_.workspace.abandon_gpus();
        go_back_to(checkpoint_before(run_.now.step + 1));
        faults_ = std::exchange(faulted_after_, run_.now.step) == run_.now.step ? faults_ + 1 : 1;
        if (faults_ == most_at_one_checkpoint) offer_the_cpu(fmt::format("{} again", event));
        if (fault == gpu::Fault::exhausted) run_.settings.micro_batch = gpu::divide_up(run_.settings.micro_batch, 2);
        note_setback(job_, run_,
                     fmt::format("{} {}, so training went back to step {}", run_.device_name, event, run_.now.step));
    }

    [[noreturn]] void offer_the_cpu(const std::string& event) const {
        throw Remediable(
            fmt::format("{} {}. The run can go on from step {} on the CPU", run_.device_name, event, run_.now.step),
            Remedy::cpu);
    }

    /// The very start, if there is none and that is the run's own.
    [[nodiscard]] Moment checkpoint_before(size_t step) const {
        Moment latest;
        for (const Checkpoint& checkpoint : job_.workspace.library().checkpoints(run_.id)) {
            if (checkpoint.at.step < step) latest = checkpoint.at;
        }
        if (latest.step < run_.source.forked_at.step)
            fail("this fork has no sound checkpoint to go back to; fork \"{}\" again, from another",
                 run_.source.parent);
        return latest;
    }

    /// What came after it is forgotten only once it has been opened.
    void go_back_to(Moment moment) {
        run_.now = moment;
        if (moment.step < run_.schedule.start.step) run_.schedule.start = moment;
        job_.seconds_lost += job_.seconds();
    }

    JobContext& job_;
    Run& run_;
    const Outset& outset_;
    gpu::Device* planned_for_;
    size_t began_at_ = 0;  ///< The step at which the latest attempt did.
    size_t divergences_ = 0;
    size_t faults_ = 0;
    size_t faulted_after_ = 0;  ///< The step of the checkpoint that those went back to.
};

}  // namespace

Job train_through_setbacks(JobContext& job, Run& run, const Outset& outset) {
    const system::StayAwake awake("Training a model");
    for (Recovery recovery(job, run, outset);;) {
        try {
            co_yield recovery.attempt();
            co_return;
        } catch (const std::exception& error) {
            if (!recovery.recovers_from(error)) throw;
        }
    }
}

}  // namespace parrotlet
