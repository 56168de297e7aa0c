// Sees a run through to its end. When it diverges, or its GPU fails, it goes back to a checkpoint and on from there.
#pragma once

#include "engine/jobs/jobs.h"

namespace parrotlet {

struct Outset {
    DeviceChoice device;
    gpu::Device* planned_for = nullptr;  ///< The device of a new plan, which needs no fitting.
    bool skips_damaged = false;
    /// Gives a new run its id, once its model is on the device, so that a failure leaves nothing half made.
    std::function<void()> enter;
};

/// The caller holds the run's lock, and `run.now` is its last checkpoint or the very start.
Job train_through_setbacks(JobContext& job, Run& run, const Outset& outset);

}  // namespace parrotlet
