// x[0] += the other rows, which are cleared. One quad of the first row a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"

OUTPUT(0, x)

void main() {
    uint column = 4 * thread_index();
    vec4 sum = load_x(0, column);
    for (uint row = 1; row < rows_x(); ++row) {
        sum += load_x(row, column);
        store_x(row, column, vec4(0.0));
    }
    store_x(0, column, sum);
}
