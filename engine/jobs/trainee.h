// Gets a run's files, and then its model, ready for training.
#pragma once

#include "engine/formats/loader.h"
#include "engine/jobs/jobs.h"
#include "engine/store/run_folder.h"

namespace parrotlet {

/// Reading them needs neither the library nor a device, so a worker can.
struct RunFiles {
    explicit RunFiles(const Run& run);

    std::optional<ModelFile> base;
    Tokenizer tokenizer;
    StoredText training;
    StoredText validation;  ///< Empty if there were too few examples to hold any out.
    Tokens general;         ///< Empty for a run from scratch.
};

/// What a model to start from takes on a device, frozen.
size_t frozen_bytes(const ModelFile& base, gpu::Device& device, Precision precision, bool is_exact);

/// With the weights of `run.now`, which is its last checkpoint or the very start.
Job open_trainee(JobContext& job, gpu::Device& device, const Run& run, const RunFiles& files,
                 std::shared_ptr<OpenModel>& open);

}  // namespace parrotlet
