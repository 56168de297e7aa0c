#include "gpu/tensor.h"

#include "gpu/cpu/kernels.h"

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
    expect(!is_quantised(type) || first % panel_rows == 0, "a slice starts with a panel");
    Tensor slice = *this;
    slice.offset += bytes_for(type, first * stride);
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

Tensor Tensor::repeated(size_t count, size_t distance) const {
    expect(rows == 1 && distance >= columns, "the repeats of a row do not overlap");
    Tensor result = *this;
    result.rows = count;
    result.stride = distance;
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

void Tensor::write_floats(std::span<const float> values) const {
    if (type == DataType::f16) {
        std::vector<std::uint16_t> halves(values.size());
        cpu::round_to_f16(values, halves.data());
        write(halves);
    } else {
        write_bytes(std::as_bytes(values));
    }
}

std::vector<float> Tensor::read_floats() const {
    if (type != DataType::f16) return read();
    const std::vector<_Float16> halves = read<_Float16>();
    return {halves.begin(), halves.end()};
}

std::function<void()> Tensor::start_reading(std::span<std::byte> bytes) const {
    expect_transferable(*this, bytes.size());
    return buffer->start_reading(offset, bytes);
}

}  // namespace parrotlet::gpu
