#include "gpu/tensor.h"

namespace parrotlet::gpu {
namespace {

bool has_no_gaps(const Tensor& tensor) {
    return tensor.rows == 1 || tensor.stride == tensor.columns;
}

void expect_transferable(const Tensor& tensor, size_t bytes) {
    expect(tensor.buffer && has_no_gaps(tensor) && bytes == tensor.extent(),
           "a transfer covers the whole of a gapless tensor in a buffer");
}

}  // namespace

Tensor Tensor::slice_rows(size_t first, size_t count) const {
    expect(first + count <= rows, "a slice lies within its tensor");
    Tensor slice = *this;
    slice.offset += first * stride * size_of(type);
    slice.rows = count;
    return slice;
}

Tensor Tensor::slice_columns(size_t first, size_t count) const {
    expect(first + count <= columns, "a slice lies within its tensor");
    Tensor slice = *this;
    slice.offset += first * size_of(type);
    slice.columns = count;
    if (rows == 1) slice.stride = count;
    return slice;
}

Tensor Tensor::reshaped(size_t new_rows, size_t new_columns) const {
    expect(has_no_gaps(*this) && new_rows * new_columns == size(), "reshaping keeps every element");
    Tensor result = *this;
    result.rows = new_rows;
    result.columns = result.stride = new_columns;
    return result;
}

void Tensor::write_bytes(std::span<const std::byte> bytes) const {
    expect_transferable(*this, bytes.size());
    buffer->write(offset, bytes);
}

void Tensor::read_bytes(std::span<std::byte> bytes) const {
    expect_transferable(*this, bytes.size());
    buffer->read(offset, bytes);
}

}  // namespace parrotlet::gpu
