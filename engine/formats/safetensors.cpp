#include "engine/formats/safetensors.h"

#include <cstring>

#include "engine/formats/reading.h"
#include "engine/formats/running_checksum.h"

namespace parrotlet {
namespace {

using nlohmann::json;
using HeaderLength = std::uint64_t;

std::string checksum_of(std::span<const system::Bytes> parts) {
    RunningChecksum checksum;
    for (const system::Bytes part : parts) checksum.add(part);
    return checksum.digits();
}

class Header {
public:
    void add(const std::string& name, ElementType type, const std::vector<size_t>& shape) {
        const size_t begin = std::exchange(end_, end_ + stored_bytes(type, shape));
        fields_[name] = {
            {"dtype", type == ElementType::f16 ? "F16" : "F32"}, {"shape", shape}, {"data_offsets", {begin, end_}}};
    }
    void add_checksum(const std::string& checksum) { fields_["__metadata__"]["xxh3"] = checksum; }

    [[nodiscard]] std::string bytes() const {
        std::string text = fields_.dump();
        text.append(sizeof(HeaderLength) - text.size() % sizeof(HeaderLength), ' ');  // Aligns the data.
        const auto length = std::bit_cast<std::array<char, sizeof(HeaderLength)>>(HeaderLength{text.size()});
        return std::string(length.begin(), length.end()) + text;
    }

private:
    json fields_{{"__metadata__", {{"format", "pt"}}}};
    size_t end_ = 0;
};

ElementType type_named(const std::string& dtype, const std::string& tensor) {
    if (dtype == "F32") return ElementType::f32;
    if (dtype == "F16") return ElementType::f16;
    if (dtype == "BF16") return ElementType::bf16;
    fail("the tensor {} has the type {}, and only F32, F16 and BF16 are supported", tensor, dtype);
}

system::MappedFile map_ours(const std::filesystem::path& path) {
    if (!std::filesystem::exists(path)) throw Damaged(fmt::format("{} is gone", path.string()));
    return system::MappedFile(path);
}

}  // namespace

void write_safetensors(const std::filesystem::path& path, const std::vector<NamedTensor>& tensors) {
    Header header;
    std::vector<system::Bytes> parts;
    for (const NamedTensor& tensor : tensors) {
        header.add(tensor.name, ElementType::f32, tensor.shape);
        parts.push_back(std::as_bytes(tensor.values));
    }
    header.add_checksum(checksum_of(parts));
    const std::string start = header.bytes();
    parts.insert(parts.begin(), system::bytes_of(start));
    system::write_durably(path, parts);
}

void write_safetensors(const std::filesystem::path& path, const std::vector<TensorToWrite>& tensors) {
    Header header;
    for (const TensorToWrite& tensor : tensors) header.add(tensor.name, tensor.type, tensor.shape);
    system::write_durably(path, [&](const system::Append& append) {
        append(system::bytes_of(header.bytes()));
        for (const TensorToWrite& tensor : tensors) append(encode(tensor.type, tensor.values()));
    });
}

std::map<std::string, StoredTensor> parse_safetensors(std::string_view file,
                                                      const std::function<bool(const std::string&)>& is_ignored,
                                                      Checksum checksum) {
    HeaderLength length = 0;
    if (file.size() <= sizeof(length)) fail("it is cut off");
    if (file[sizeof(length)] != '{') fail("it is not in the safetensors format");
    std::memcpy(&length, file.data(), sizeof(length));
    file.remove_prefix(sizeof(length));
    if (length > file.size()) fail("it is cut off");
    const json header = parse_object(file.substr(0, length));
    const system::Bytes data = system::bytes_of(file.substr(length));

    std::map<std::string, StoredTensor> tensors;
    for (const auto& [name, entry] : header.items()) {
        if (name == "__metadata__") continue;
        const size_t begin = count_in(entry.at("data_offsets").at(0)), end = count_in(entry.at("data_offsets").at(1));
        if (begin > end || end > data.size()) fail("it is cut off before the end of the tensor {}", name);
        if (is_ignored && is_ignored(name)) continue;
        StoredTensor tensor{.type = type_named(entry.at("dtype"), name), .bytes = data.subspan(begin, end - begin)};
        for (const json& side : entry.at("shape")) tensor.shape.push_back(count_in(side));
        if (stored_bytes(tensor.type, tensor.shape) != tensor.bytes.size())
            fail("the tensor {} does not have the size of its shape", name);
        tensors[name] = tensor;
    }
    const bool has_checksum = has(header, "__metadata__") && has(header["__metadata__"], "xxh3");
    if (!has_checksum && checksum == Checksum::required) fail("it has lost its checksum");
    if (has_checksum && header["__metadata__"]["xxh3"] != checksum_of(std::array{data})) fail("its checksum is wrong");
    return tensors;
}

SafetensorsFile::SafetensorsFile(std::filesystem::path path) : path_(std::move(path)), file_(map_ours(path_)) {
    try {
        tensors_ = parse_safetensors(file_.text(), {}, Checksum::required);
    } catch (const std::bad_alloc&) {
        throw;
    } catch (const std::exception& error) {
        throw Damaged(fmt::format("{} is damaged: {}", path_.string(), cause_of(error)));
    }
}

system::Bytes SafetensorsFile::floats(const std::string& name, size_t size) const {
    const auto found = tensors_.find(name);
    if (found == tensors_.end() || found->second.type != ElementType::f32 ||
        found->second.bytes.size() != size * sizeof(float))
        throw Damaged(fmt::format("{} is damaged: it has no tensor {} of {} values", path_.string(), name, size));
    return found->second.bytes;
}

}  // namespace parrotlet
