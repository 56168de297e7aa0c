// Activation recomputation: trades a second forward pass for most of a step's memory.
#pragma once

#include "gpu/program.h"

namespace parrotlet::gpu {

/// Keeps only what one stage of `program` hands to the next. The rest of a stage is worked out again, to the same bits,
/// just before the backward pass needs it. The forward pass is the first `forward_ops` ops.
void recompute_stages(Program& program, size_t forward_ops);

}  // namespace parrotlet::gpu
