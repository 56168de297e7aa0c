// What the experts' activation and its gradient share.
#include "activations.glsl"
#define BOUNDS_SLOT 4
#include "experts.glsl"

layout(constant_id = 5) const float ALPHA = 1.0;
layout(constant_id = 6) const float LIMIT = 1.0;

INPUT(0, gate)
INPUT(1, up)
INPUT(2, gate_bias)
INPUT(3, up_bias)

struct Clamped {
    bvec4 gate_is_cut, up_is_cut;
    vec4 g, factor, open;
};

// It selects, so that a NaN stays one.
Clamped clamped(vec4 gate, vec4 up) {
    Clamped x;
    x.gate_is_cut = greaterThan(gate, vec4(LIMIT));
    x.up_is_cut = greaterThan(abs(up), vec4(LIMIT));
    x.g = mix(gate, vec4(LIMIT), x.gate_is_cut);
    x.factor = 1.0 + mix(up, sign(up) * LIMIT, x.up_is_cut);
    x.open = sigmoid(ALPHA * x.g);
    return x;
}
