// Muon: moves a matrix along its momentum with every singular value brought near one, so that it learns rare
// directions as fast as common ones.
#pragma once

#include "engine/model/model.h"

namespace parrotlet {

/// Matrices of one shape, which take their step together.
using MuonBatch = std::vector<Parameter>;

/// The matrices of the blocks, with the queries, keys and values each on their own. A batch has one of them, or as many
/// as `most_elements` allows.
std::vector<MuonBatch> muon_batches(const Model& model, size_t most_elements);

/// What an optimiser's steps work on. The gradients and moments are flat, and follow the model's layout.
struct StepTensors {
    gpu::Tensor state, learning_rate, gradients, moments;
};

void record_muon_step(gpu::Program& p, const Model& model, const MuonBatch& batch, const StepTensors& step,
                      float weight_decay);

/// The arithmetic of that step.
double muon_flops(const MuonBatch& batch);

}  // namespace parrotlet
