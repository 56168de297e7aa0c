// d_logits = y * (d_y - dot(y, d_y)) at a token's choices, plus the balancing loss's factor * p * (f - dot(p, f)).
// A group has one sequence, and first counts its choices for f.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"

layout(push_constant) uniform Arguments {
    uint sequence_length;
    float strength;
};

INPUT(0, logits)
INTEGERS(1, choices)
INPUT(2, y)
INPUT(3, d_y)
INTEGERS(4, targets)
INPUT(5, weight)
INPUT(6, state)
#include "step_state.glsl"
OUTPUT(7, d_logits)
OUTPUT(8, loads)

shared uint counts[GROUP_SIZE];
shared uint scored;

#define FOR_EXPERTS(expert) for (uint expert = 0; expert < columns_logits(); ++expert)
#define FOR_CHOICES(j) for (uint j = 0; j < columns_y(); ++j)

void store_balance(uint token, float factor) {
    float largest = LOWEST;
    FOR_EXPERTS(expert) largest = max(largest, element_logits(token, expert));
    float sum = 0.0;
    float expected = 0.0;
    FOR_EXPERTS(expert) {
        float chance = exp(element_logits(token, expert) - largest);
        sum += chance;
        expected += chance * float(counts[expert]);
    }
    FOR_EXPERTS(expert) {
        float chance = exp(element_logits(token, expert) - largest) / sum;
        store_element_d_logits(token, expert, factor * chance * (float(counts[expert]) - expected / sum));
    }
}

void main() {
    uint self = gl_LocalInvocationIndex;
    uint first = group_index() * sequence_length + self;
    uint end = min((group_index() + 1) * sequence_length, rows_y());
    counts[self] = 0;
    if (self == 0) scored = 0;
    barrier();
    for (uint token = first; token < end; token += GROUP_SIZE) {
        if (targets(token) < 0) continue;
        atomicAdd(scored, 1);
        FOR_CHOICES(j) atomicAdd(counts[choices(token * columns_y() + j)], 1);
    }
    barrier();
    store_element_loads(group_index(), self, float(counts[self]));

    float factor = strength * columns_logits() * element_weight(0, 0) * element_state(0, LOSS_SCALE) / max(scored, 1u);
    for (uint token = first; token < end; token += GROUP_SIZE) {
        store_balance(token, targets(token) < 0 ? 0.0 : factor);
        float expected = 0.0;
        FOR_CHOICES(j) expected += element_y(token, j) * element_d_y(token, j);
        FOR_CHOICES(j) {
            uint expert = choices(token * columns_y() + j);
            float slope = element_y(token, j) * (element_d_y(token, j) - expected);
            store_element_d_logits(token, expert, element_d_logits(token, expert) + slope);
        }
    }
}
