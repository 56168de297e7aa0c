// Muon: moves a matrix along its momentum with every singular value brought near one, so that it learns rare
// directions as fast as common ones.
#pragma once

#include "engine/model/model.h"

namespace parrotlet {

/// The matrices of the blocks, with the queries, keys and values each on their own.
std::vector<Parameter> muon_matrices(const Model& model);

/// What an optimiser's steps work on. The gradients and moments are flat, and follow the model's layout.
struct StepTensors {
    gpu::Tensor state, learning_rate, gradients, moments;
};

void record_muon_step(gpu::Program& p, const Model& model, const Parameter& matrix, const StepTensors& step,
                      float weight_decay);

/// The arithmetic of that step.
double muon_flops(const Parameter& matrix);

}  // namespace parrotlet
