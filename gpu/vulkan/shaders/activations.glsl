// The activation functions and their slopes.

vec4 sigmoid(vec4 x) { return 1.0 / (1.0 + exp(min(-x, 80.0))); }

// GELU's tanh form is x * sigmoid(LINEAR * x + CUBIC * x^3). It is flat long before 15, and the cube could overflow.
const float GELU_LINEAR = 1.5957691216;
const float GELU_CUBIC = GELU_LINEAR * 0.044715;

vec4 gelu_gate(vec4 clamped) { return sigmoid(clamped * (GELU_LINEAR + GELU_CUBIC * clamped * clamped)); }

vec4 gelu(vec4 x) { return x * gelu_gate(clamp(x, -15.0, 15.0)); }

// By the values of gpu::Activation.
vec4 activate(uint activation, vec4 x) { return activation == 1 ? gelu(x) : activation == 2 ? x * max(x, 0.0) : x; }

vec4 gelu_slope(vec4 x) {
    x = clamp(x, -15.0, 15.0);
    vec4 gate = gelu_gate(x);
    return gate + x * gate * (1.0 - gate) * (GELU_LINEAR + 3.0 * GELU_CUBIC * x * x);
}
