// Shows the interop checks what a device makes of a file's embedding, by each of the kernels that read weights.
//
//   weights_probe MODEL.gguf DEVICE FEATURE OUT.safetensors
#include <iostream>

#include "engine/formats/loader.h"
#include "engine/formats/safetensors.h"
#include "engine/jobs/devices.h"
#include "gpu/layers.h"

namespace parrotlet::test {
namespace {

void probe(const ModelFile& file, gpu::Device& device, const std::filesystem::path& out) {
    Loader loader(file, device, gpu::DataType::f32, Holding::compact);
    loader.advance(gpu::Clock::time_point::max());
    const gpu::Tensor table = loader.model().weights().embedding;
    const size_t width = table.columns;

    // A row of the identity picks out a column of the weights, and rounding to 8 bits leaves it as it is.
    std::vector<float> ones(width * width);
    for (size_t index = 0; index < width; ++index) ones[index * width + index] = 1;
    const gpu::Tensor identity = device.allocate(width, width);
    identity.write(ones);
    std::vector<std::int32_t> ids;
    while (ids.size() < table.rows) ids.push_back(static_cast<std::int32_t>(ids.size()));
    const gpu::Tensor indices = device.allocate(table.rows, 1, gpu::DataType::i32);
    indices.write(ids);

    const gpu::Tensor embedded = device.allocate(table.rows, width);
    const gpu::Tensor at_once = device.allocate(width, table.rows);
    const gpu::Tensor one_by_one = device.allocate(width, table.rows);
    gpu::Program p;
    p.record(gpu::Embed{.indices = indices, .table = table, .out = embedded});
    p.record(gpu::Matmul{.a = identity, .b = table, .out = at_once, .transpose_b = true});
    for (size_t row = 0; row < width; ++row) {
        p.record(gpu::Matmul{
            .a = identity.slice_rows(row, 1), .b = table, .out = one_by_one.slice_rows(row, 1), .transpose_b = true});
    }
    device.compile(std::move(p))->run();

    const std::array results{embedded.read(), at_once.read(), one_by_one.read()};
    write_safetensors(
        out, std::vector<NamedTensor>{{.name = "embedded", .shape = {table.rows, width}, .values = results[0]},
                                      {.name = "at_once", .shape = {width, table.rows}, .values = results[1]},
                                      {.name = "one_by_one", .shape = {width, table.rows}, .values = results[2]}});
    std::cout << table.bytes() << '\n';
}

}  // namespace
}  // namespace parrotlet::test

int main(int count, char** values) try {
    using namespace parrotlet;
    const std::vector<std::string> arguments(values, values + count);
    Devices devices;
    const DeviceChoice choice{.id = arguments.at(2), .kernels = std::vector{arguments.at(3)}};
    test::probe(open_model_file(arguments.at(1)), devices.choose(choice), arguments.at(4));
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
