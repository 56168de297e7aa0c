#include "engine/formats/loader.h"

#include <algorithm>
#include <cmath>

#include "engine/error.h"
#include "gpu/memory_plan.h"
#include "system/machine.h"

namespace parrotlet {
namespace {

using gpu::DataType;

size_t room_for(const gpu::Tensor& tensor) {
    return gpu::round_up(tensor.extent(), gpu::tensor_alignment);
}

bool fits_f16(std::span<const float> values) {
    unsigned too_large = 0;  // Counted, since a loop that can end early is not vectorised.
    for (const float value : values) too_large += std::abs(value) > 65504 ? 1 : 0;
    return too_large == 0;
}

}  // namespace

Loader::Loader(const ModelFile& file, gpu::Device& device, DataType precision, Holding holding)
    : file_(file),
      device_(device),
      precision_(precision),
      slabs_(slabs_of(file, holding, device.info().holds_f16, precision)),
      threads_(device.info().kind == gpu::DeviceKind::cpu ? device.info().threads : system::processor_count()) {}

size_t Loader::bytes_of(const std::vector<Slab>& slabs) {
    size_t bytes = 0;
    for (const Slab& slab : slabs) bytes += room_for(slab.tensor);
    return bytes;
}

std::vector<Loader::Slab> Loader::slabs_of(const ModelFile& file, Holding holding, bool holds_f16, DataType precision) {
    const auto type_for = [&](const Part& part) {
        const DataType smallest = format_of(file.type_of(part)).held_as;
        if (holding == Holding::exact || !part.parameter.is_matrix()) return DataType::f32;
        // Each expert must start a panel.
        if (is_quantised(smallest) && (part.experts == 0 || part.rows_of_one() % gpu::panel_rows == 0)) return smallest;
        return holds_f16 && (smallest == DataType::f16 || precision == DataType::f16) ? DataType::f16 : DataType::f32;
    };
    std::vector<Slab> slabs;
    for (const Part& part : file.parts()) {
        const DataType type = type_for(part);
        const size_t columns = part.parameter.columns;
        if (part.first_row == 0 || (part.parameter.is_matrix() && type != slabs.back().tensor.type))
            slabs.push_back({.tensor = {.columns = columns, .stride = columns, .type = type}});
        slabs.back().parts.push_back(&part);
        slabs.back().tensor.rows = part.parameter.is_matrix() ? slabs.back().tensor.rows + part.rows : 1;
    }
    return slabs;
}

bool Loader::advance(gpu::Clock::time_point deadline) {
    do {
        if (!slabs_[loaded_].tensor.buffer) place_next();
        const Slab& slab = slabs_[loaded_++];
        is_quantised(slab.tensor.type) ? load_quantised(slab) : load_floats(slab);
    } while (loaded_ < slabs_.size() && gpu::Clock::now() < deadline);
    device_.finish();
    return loaded_ == slabs_.size();
}

/// Many share a buffer, since a processor streams fastest from large pages and a driver limits allocations.
void Loader::place_next() {
    const size_t largest = std::min<size_t>(device_.info().largest_buffer, 128 << 20);
    size_t bytes = 0;
    size_t end = loaded_;
    for (; end < slabs_.size() && (bytes == 0 || bytes + room_for(slabs_[end].tensor) <= largest); ++end) {
        slabs_[end].tensor.offset = bytes;
        bytes += room_for(slabs_[end].tensor);
    }
    const gpu::Tensor whole = device_.allocate(1, bytes / sizeof(float));
    for (size_t index = loaded_; index < end; ++index) slabs_[index].tensor.buffer = whole.buffer;
}

void Loader::load_floats(const Slab& slab) const {
    const gpu::Tensor flat = slab.tensor.reshaped(1, slab.tensor.size());
    for (const Part* part : slab.parts) {
        file_.read(*part, [&](size_t offset, std::span<const float> values) {
            if (flat.type == DataType::f16 && !fits_f16(values))
                fail("the tensor {} is past the range of f16; try the precision f32", part->name);
            flat.slice_columns(offset - slab.parts.front()->offset(), values.size()).write_floats(values);
        });
    }
}

void Loader::load_quantised(const Slab& slab) {
    const gpu::Tensor& tensor = slab.tensor;
    const size_t step = gpu::round_up(gpu::divide_up(1 << 20, tensor.columns), gpu::panel_rows);
    std::vector<std::byte> bytes;
    for (size_t first = 0; first < tensor.rows; first += step) {
        const gpu::Tensor piece = tensor.slice_rows(first, std::min(step, tensor.rows - first));
        bytes.assign(piece.extent(), {});
        const gpu::QuantisedMatrix matrix(tensor.type, tensor.columns, bytes.data());
        for (const Part* part : slab.parts) {
            const size_t start = part->first_row - slab.parts.front()->first_row;
            const size_t from = std::max(first, start);
            const size_t to = std::min(first + piece.rows, start + part->rows);
            if (from < to) file_.read_quantised(*part, from - start, to - from, matrix, from - first, threads_);
        }
        piece.write(bytes);
    }
}

NamedSlabs Loader::weights() const {
    NamedSlabs by_name;
    for (const Slab& slab : slabs_) by_name[slab.parts.front()->parameter.name].push_back(slab.tensor);
    return by_name;
}

}  // namespace parrotlet
