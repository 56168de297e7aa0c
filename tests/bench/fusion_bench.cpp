// Times the experts' fused biases and activation beside the three passes that they would be, in microseconds.
//
//   fusion_bench DEVICE ROWS WIDTH
#include <iostream>
#include <nlohmann/json.hpp>

#include "engine/jobs/devices.h"
#include "gpu/timing.h"

namespace parrotlet::test {
namespace {

using gpu::Tensor;

nlohmann::json measure(gpu::Device& device, size_t rows, size_t width) {
    constexpr size_t experts = 8, repeats = 20;
    const gpu::DataType type = device.info().f16 ? gpu::DataType::f16 : gpu::DataType::f32;
    const auto integers = [&](size_t count, size_t above, size_t below) {
        std::vector<std::int32_t> values(count);
        for (size_t at = 0; at < count; ++at) values[at] = static_cast<std::int32_t>(at * above / below);
        Tensor tensor = device.allocate(count, 1, gpu::DataType::i32);
        tensor.write(values);
        return tensor;
    };
    const Tensor bounds = integers(experts + 1, rows, experts), owners = integers(rows, experts, rows);
    const Tensor gate = device.allocate(rows, width, type), up = device.allocate(rows, width, type);
    const Tensor bias = device.allocate(experts, width), out = device.allocate(rows, width, type);

    gpu::Program fused(type), separate(type);
    for (size_t turn = 0; turn < repeats; ++turn) {
        fused.record(gpu::ClampedSwiGlu{
            .gate = gate, .up = up, .gate_bias = bias, .up_bias = bias, .bounds = bounds, .out = out});
        for (const Tensor& x : {gate, up})
            separate.record(gpu::Embed{.indices = owners, .table = bias, .residual = x, .out = x});
        separate.record(gpu::ClampedSwiGlu{.gate = gate, .up = up, .bounds = bounds, .out = out});
    }
    const auto time = [&](const gpu::Program& program) {
        return 1e6 * gpu::fastest_run(device, *device.compile(program), 1) / repeats;
    };
    return {{"fused", time(fused)}, {"separate", time(separate)}};
}

}  // namespace
}  // namespace parrotlet::test

int main(int count, char** arguments) {
    try {
        const std::vector<std::string> words(arguments + 1, arguments + count);
        parrotlet::Devices devices;
        std::cout << parrotlet::test::measure(devices.choose({.id = words.at(0)}), std::stoul(words.at(1)),
                                              std::stoul(words.at(2)))
                  << '\n';
    } catch (const std::exception& error) {
        std::cerr << "error: " << error.what() << '\n';
        return 1;
    }
}
