// Tensors: typed two-dimensional views of device memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include "gpu/data_type.h"

namespace parrotlet::gpu {

constexpr size_t divide_up(size_t value, size_t divisor) {
    return (value + divisor - 1) / divisor;
}
constexpr size_t round_up(size_t value, size_t multiple) {
    return divide_up(value, multiple) * multiple;
}

/// One allocation on a device. It starts as zeros.
class Buffer {
public:
    virtual ~Buffer() = default;
    virtual void write(size_t offset, std::span<const std::byte> bytes) = 0;
    virtual void read(size_t offset, std::span<std::byte> bytes) const = 0;
    /// Reads what the calls so far leave in the buffer. The bytes are in place once the result has been called.
    [[nodiscard]] virtual std::function<void()> start_reading(size_t offset, std::span<std::byte> bytes) const {
        read(offset, bytes);
        return [] {};
    }
};

/// A row-major matrix in a buffer, or in a temporary that gets its place when the program is compiled.
/// A default tensor is absent, which is how an op's optional operands are left out.
struct Tensor {
    std::shared_ptr<Buffer> buffer;
    size_t temporary = 0;  ///< Counts from one; zero for a tensor in a buffer.
    size_t offset = 0;     ///< In bytes.
    size_t rows = 0;
    size_t columns = 0;
    size_t stride = 0;  ///< Elements from one row to the next.
    DataType type = DataType::f32;

    explicit operator bool() const { return rows != 0; }
    bool operator==(const Tensor&) const = default;

    [[nodiscard]] size_t size() const { return rows * columns; }
    [[nodiscard]] size_t bytes() const { return bytes_for(type, size()); }
    /// Bytes from the first element to the end of the last.
    [[nodiscard]] size_t extent() const {
        return bytes_for(type,
                         is_quantised(type) ? round_up(rows, panel_rows) * stride : (rows - 1) * stride + columns);
    }

    /// A quantised tensor is sliced only so, and only from the start of a panel.
    [[nodiscard]] Tensor slice_rows(size_t first, size_t count) const;
    [[nodiscard]] Tensor slice_columns(size_t first, size_t count) const;
    /// The same elements with another number of rows. The tensor must have no gaps.
    [[nodiscard]] Tensor reshaped(size_t new_rows, size_t new_columns) const;

    /// One row and, at every `distance` elements after it, another.
    [[nodiscard]] Tensor repeated(size_t count, size_t distance) const;

    void write_bytes(std::span<const std::byte> bytes) const;
    void read_bytes(std::span<std::byte> bytes) const;
    /// These convert to and from an f16 tensor.
    void write_floats(std::span<const float> values) const;
    [[nodiscard]] std::vector<float> read_floats() const;

    template <class Value>
    void write(const std::vector<Value>& values) const {
        write_bytes(std::as_bytes(std::span(values)));
    }

    template <class Value = float>
    [[nodiscard]] std::vector<Value> read() const {
        std::vector<Value> values(extent() / sizeof(Value));
        read_bytes(std::as_writable_bytes(std::span(values)));
        return values;
    }

    /// The values as they are now, without waiting for a GPU to get this far. It suits a few megabytes at most.
    template <class Value = float>
    [[nodiscard]] std::future<std::vector<Value>> read_later() const {
        std::vector<Value> values(extent() / sizeof(Value));
        auto finish = start_reading(std::as_writable_bytes(std::span(values)));
        return std::async(std::launch::deferred, [values = std::move(values), finish = std::move(finish)]() mutable {
            finish();
            return std::move(values);
        });
    }

    [[nodiscard]] std::function<void()> start_reading(std::span<std::byte> bytes) const;
};

/// Guards against mistakes in the code that records a program, as opposed to bad input.
inline void expect(bool condition, const char* rule) {
    if (!condition) throw std::logic_error(rule);
}

}  // namespace parrotlet::gpu
