// The columns of gpu::StepState.
const uint LOSS_SCALE = 0;
const uint CLEAN_STEPS = 1;
const uint UPDATES = 2;
const uint GRADIENT_NORM = 3;
const uint GRADIENT_FACTOR = 4;
