#include "engine/formats/safetensors.h"

#include <xxhash.h>

#include <bit>
#include <nlohmann/json.hpp>

#include "engine/error.h"

namespace parrotlet {
namespace {

using nlohmann::json;
using HeaderLength = std::uint64_t;
static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

std::string checksum_of(std::span<const system::Bytes> parts) {
    const std::unique_ptr<XXH3_state_t, XXH_errorcode (*)(XXH3_state_t*)> state(XXH3_createState(), XXH3_freeState);
    XXH3_64bits_reset(state.get());
    for (const system::Bytes part : parts) XXH3_64bits_update(state.get(), part.data(), part.size());
    return fmt::format("{:016x}", XXH3_64bits_digest(state.get()));
}

}  // namespace

void write_safetensors(const std::filesystem::path& path, const std::vector<NamedTensor>& tensors) {
    json header;
    std::vector<system::Bytes> parts;
    size_t offset = 0;
    for (const NamedTensor& tensor : tensors) {
        parts.push_back(std::as_bytes(tensor.values));
        header[tensor.name] = {
            {"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", {offset, offset + parts.back().size()}}};
        offset += parts.back().size();
    }
    header["__metadata__"] = {{"format", "pt"}, {"xxh3", checksum_of(parts)}};

    std::string text = header.dump();
    text.append(sizeof(HeaderLength) - text.size() % sizeof(HeaderLength), ' ');  // Aligns the data.
    const std::array<HeaderLength, 1> length{text.size()};
    parts.insert(parts.begin(), {system::bytes_of(length), system::bytes_of(text)});
    system::write_durably(path, parts);
}

SafetensorsFile::SafetensorsFile(std::filesystem::path path) : path_(std::move(path)), file_(path_) {
    try {
        read_header();
    } catch (const std::exception& error) {
        fail("{} is damaged: {}", path_.string(), error.what());
    }
}

void SafetensorsFile::read_header() {
    const size_t size = file_.text().size();
    if (size < sizeof(HeaderLength) || file_.values<HeaderLength>().front() > size - sizeof(HeaderLength))
        fail("it is cut off");
    const size_t length = file_.values<HeaderLength>().front();
    json header = json::parse(file_.text().substr(sizeof(HeaderLength), length));
    const std::span<const float> data = file_.values<float>().subspan((sizeof(HeaderLength) + length) / sizeof(float));
    if (header.at("__metadata__").at("xxh3") != checksum_of(std::array{std::as_bytes(data)}))
        fail("its checksum is wrong");

    header.erase("__metadata__");
    for (const auto& [name, entry] : header.items()) {
        const auto [begin, end] = entry.at("data_offsets").get<std::pair<size_t, size_t>>();
        if (entry.at("dtype") != "F32" || begin > end || end > data.size_bytes())
            fail("{} lies outside its data", name);
        tensors_[name] = data.subspan(begin / sizeof(float), (end - begin) / sizeof(float));
    }
}

std::span<const float> SafetensorsFile::values(const std::string& name, size_t size) const {
    const auto found = tensors_.find(name);
    if (found == tensors_.end() || found->second.size() != size)
        fail("{} has no tensor {} of {} values", path_.string(), name, size);
    return found->second;
}

}  // namespace parrotlet
