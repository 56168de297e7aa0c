// One run of a shader, and the list of them that a program becomes. Nothing here calls Vulkan.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

#include "gpu/program.h"

namespace parrotlet::gpu::vulkan {

/// One push constant or specialisation constant.
struct Word {
    std::uint32_t bits;
    // Implicit, since a list of arguments mixes these types.
    Word(float value) : bits(std::bit_cast<std::uint32_t>(value)) {}
    Word(std::uint32_t value) : bits(value) {}
    Word(size_t value) : bits(static_cast<std::uint32_t>(value)) {}
    Word(bool value) : bits(value ? 1 : 0) {}
    auto operator<=>(const Word&) const = default;
};

constexpr size_t most_tensors = 12;
constexpr size_t most_arguments = 32;
constexpr size_t usual_threads = 128;

struct Dispatch {
    std::string_view shader;
    std::vector<Tensor> reads;   ///< The shader's first slots.
    std::vector<Tensor> writes;  ///< The slots after those. The first is never absent.
    size_t groups = 0;
    size_t threads = usual_threads;  ///< In a group.
    std::vector<Word> options;       ///< Specialisation constants from 5 on.
    std::vector<Word> arguments;
    size_t column_step = 8;    ///< The shader starts reading rows at multiples of this, such as a head's size.
    size_t subgroup_size = 0;  ///< Given only for a shader's form with cooperative matrices.
    size_t first_group = 0;

    std::string label;  ///< For a profile.
    double flops = 0;
    double bytes = 0;  ///< The least that it can move.

    Operands operands();
};

size_t groups_for_quads(size_t rows, size_t columns);

class DispatchList {
public:
    explicit DispatchList(Program& program) : program_(program) {}

    /// Working space, as a further temporary of the program.
    Tensor scratch(size_t rows, size_t columns) { return program_.temporary(rows, columns, DataType::f32); }

    /// The label and the bytes are filled in, unless they are given.
    void add(Dispatch dispatch);

    /// out = the sum of the `parts`, which lie one below the other, or out += that. It waits until `out` is needed,
    /// so that several sums share a dispatch.
    void add_sum(const Tensor& parts, const Tensor& out, bool adds);

    std::vector<Dispatch> finish();

private:
    struct Sum {
        Tensor parts, out;
        bool adds;
    };

    void finish_sums_in(const Tensor& tensor);
    void finish_sums();
    void append(Dispatch dispatch);

    Program& program_;
    std::vector<Dispatch> dispatches_;
    std::vector<Sum> sums_;
};

}  // namespace parrotlet::gpu::vulkan
