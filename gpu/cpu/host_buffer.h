// The CPU device's memory, and the kernels' view of a tensor in it.
#pragma once

#include <hwy/aligned_allocator.h>
#include <hwy/base.h>

#include <cstring>
#include <new>

#include "gpu/tensor.h"
#include "system/machine.h"

namespace parrotlet::gpu::cpu {

/// Kernels may read this far past a tensor's end, to finish a vector whose other lanes they discard.
constexpr size_t overread_bytes = 256;

class HostBuffer final : public Buffer {
public:
    explicit HostBuffer(size_t bytes) : memory_(hwy::AllocateAligned<char>(bytes + overread_bytes)) {
        if (!memory_) throw std::bad_alloc();
        system::prefer_large_pages(memory_.get(), bytes);
        std::memset(memory_.get(), 0, bytes + overread_bytes);
    }

    void write(size_t offset, std::span<const std::byte> bytes) override {
        std::memcpy(at(offset), bytes.data(), bytes.size());
    }
    void read(size_t offset, std::span<std::byte> bytes) const override {
        std::memcpy(bytes.data(), at(offset), bytes.size());
    }

    [[nodiscard]] void* at(size_t offset) const { return memory_.get() + offset; }

private:
    hwy::AlignedFreeUniquePtr<char[]> memory_;  // NOLINT(modernize-avoid-c-arrays): Highway's type
};

/// The first element of a tensor, or null for an absent one.
template <class Value = float>
Value* data_of(const Tensor& tensor) {
    return tensor ? static_cast<Value*>(static_cast<const HostBuffer&>(*tensor.buffer).at(tensor.offset)) : nullptr;
}

using Half = hwy::float16_t;

/// `rows[r]` points to row r. Every row of an absent tensor is null.
template <class Value>
struct RowsOf {
    Value* data = nullptr;
    size_t stride = 0;

    explicit operator bool() const { return data != nullptr; }
    Value* operator[](size_t row) const { return data + row * stride; }
    [[nodiscard]] RowsOf from(size_t row, size_t column) const {
        return data == nullptr ? RowsOf{} : RowsOf{.data = (*this)[row] + column, .stride = stride};
    }
};
using Rows = RowsOf<float>;

template <class Value = float>
RowsOf<Value> rows_of(const Tensor& tensor) {
    return {.data = data_of<Value>(tensor), .stride = tensor.stride};
}

/// Calls `body(rows)` for a tensor that may be f32 or f16.
template <class Body>
void with_rows(const Tensor& tensor, const Body& body) {
    if (tensor.type == DataType::f16) {
        body(rows_of<Half>(tensor));
    } else {
        body(rows_of(tensor));
    }
}

/// A kernel's working memory, which grows to the largest need and stays. Each thread has its own.
class Scratch {
public:
    /// Valid until the next call.
    template <class Value>
    Value* values(size_t count) {
        if (count * sizeof(Value) > bytes_) {
            // With room to spare, since a cache grows by one key at a time.
            bytes_ = count * sizeof(Value) / 4 * 5;
            memory_ = HostBuffer(bytes_);
        }
        return static_cast<Value*>(memory_.at(0));
    }
    float* floats(size_t count) { return values<float>(count); }

private:
    HostBuffer memory_{0};
    size_t bytes_ = 0;
};

}  // namespace parrotlet::gpu::cpu
