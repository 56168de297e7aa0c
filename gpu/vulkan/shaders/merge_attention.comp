// y = the rows of cache_attention.comp, each weighted by its share of the softmax's denominator. One element a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"

INPUT(0, parts)
INPUT(1, part_sums)
OUTPUT(2, y)
OUTPUT(3, log_sums)

void main() {
    uint head_size = columns_y() / columns_log_sums();
    uint column = thread_index();
    uint head = column / head_size;
    float largest = LOWEST;
    for (uint part = 0; part < rows_parts(); ++part) largest = max(largest, element_part_sums(part, head));
    float sum = 0.0;
    float mixed = 0.0;
    for (uint part = 0; part < rows_parts(); ++part) {
        float weight = exp(element_part_sums(part, head) - largest);
        sum += weight;
        mixed += weight * element_parts(part, column);
    }
    store_element_y(0, column, mixed / sum);
    if (column % head_size == 0) store_element_log_sums(0, head, largest + log(sum));
}
