// Brings a model's file onto a device, frozen. Its weights stay as small as the file has them.
#pragma once

#include "engine/formats/model_file.h"
#include "engine/model/model.h"

namespace parrotlet {

/// `exact` makes every weight f32, as a reference to compare with and a remedy for what overflows f16.
enum class Holding : std::uint8_t { compact, exact };

class Loader {
public:
    /// Allocates nothing yet.
    Loader(const ModelFile& file, gpu::Device& device, gpu::DataType precision, Holding holding);

    /// That the weights take here.
    [[nodiscard]] size_t bytes() const { return bytes_of(slabs_); }
    /// The same before a device is chosen, for a usual GPU.
    static size_t likely_bytes(const ModelFile& file, Holding holding) {
        return bytes_of(slabs_of(file, holding, true, gpu::DataType::f16));
    }

    /// Returns true once all is loaded, or false soon after the deadline.
    bool advance(gpu::Clock::time_point deadline);
    [[nodiscard]] NamedSlabs weights() const;
    [[nodiscard]] Model model() const { return {device_, file_.config(), precision_, weights()}; }

private:
    /// Neighbouring parts of a parameter that have the same type.
    struct Slab {
        std::vector<const Part*> parts;
        gpu::Tensor tensor;
    };

    static std::vector<Slab> slabs_of(const ModelFile& file, Holding holding, bool holds_f16, gpu::DataType precision);
    static size_t bytes_of(const std::vector<Slab>& slabs);
    void place_next();
    void load_floats(const Slab& slab) const;
    void load_quantised(const Slab& slab);

    const ModelFile& file_;
    gpu::Device& device_;
    gpu::DataType precision_;
    std::vector<Slab> slabs_;
    size_t loaded_ = 0;
    gpu::cpu::ThreadPool threads_;
};

}  // namespace parrotlet
