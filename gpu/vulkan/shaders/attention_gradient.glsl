// What the two halves of attention's gradient share.
#include "attention.glsl"

INPUT(3, log_sums)
INPUT(4, d_y)

// The softmax of a tile of scores, recomputed.
mat4 weights_of(Strip queries, Strip keys) {
    return exponentials(masked_scores(queries, keys, 0), PER_ROW(log_sums, queries));
}

// scale * weights * (d_y * v^T - expected), where `expected` is each query's dot(d_y, y).
mat4 score_gradients(Strip queries, Strip keys, mat4 weights, vec4 expected) {
    mat4 d_weights = outerProduct(vec4(1.0), -expected);
    for (uint chunk = 0; chunk < CHUNKS; ++chunk) {
        d_weights += tile_product(BLOCK(d_y, queries, chunk), false, BLOCK(v, keys, chunk), true);
    }
    return matrixCompMult(weights, d_weights) * score_scale();
}
