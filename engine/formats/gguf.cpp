#include "engine/formats/gguf.h"

#include <algorithm>
#include <bit>

#include "engine/formats/reading.h"
#include "gpu/tensor.h"

namespace parrotlet {
namespace {

using nlohmann::json;

constexpr std::string_view magic = "GGUF";
constexpr size_t usual_alignment = 32;
constexpr size_t most_items = 1 << 22;  // In all the lists of a file. A large vocabulary has under a million.

// NOLINTNEXTLINE(performance-enum-size): as wide as in the file
enum class ValueType : std::uint32_t { u8, i8, u16, i16, u32, i32, f32, boolean, string, array, u64, i64, f64 };

std::string name_of_unsupported(std::uint32_t type) {
    static const std::map<std::uint32_t, std::string> names{
        {9, "q8_1"},   {10, "q2_K"},   {11, "q3_K"},  {15, "q8_K"},  {16, "iq2_xxs"}, {17, "iq2_xs"}, {18, "iq3_xxs"},
        {19, "iq1_s"}, {20, "iq4_nl"}, {21, "iq3_s"}, {22, "iq2_s"}, {23, "iq4_xs"},  {24, "i8"},     {25, "i16"},
        {26, "i32"},   {27, "i64"},    {28, "f64"},   {29, "iq1_m"}, {34, "tq1_0"},   {35, "tq2_0"},  {39, "mxfp4"}};
    return names.contains(type) ? names.at(type) : fmt::format("number {}", type);
}

class Reader {
public:
    explicit Reader(std::string_view file) : file_(file) {}

    [[nodiscard]] size_t position() const { return position_; }

    std::string_view take(size_t bytes) {
        if (bytes > file_.size() - position_) fail("it is cut off, or its header is damaged");
        return file_.substr(std::exchange(position_, position_ + bytes), bytes);
    }
    template <class Number>
    Number number() {
        std::array<char, sizeof(Number)> bytes;
        std::ranges::copy(take(bytes.size()), bytes.begin());
        return std::bit_cast<Number>(bytes);
    }
    std::string string() { return std::string(take(number<std::uint64_t>())); }

    /// Of things that follow.
    size_t count() {
        const auto count = number<std::uint64_t>();
        if (count > items_left_ || count > file_.size() - position_)
            fail("its header has an impossible count of {}", count);
        items_left_ -= count;
        return count;
    }

    json value() {
        const auto type = number<ValueType>();
        if (type != ValueType::array) return single(type);
        const auto of_items = number<ValueType>();
        json list = json::array();
        for (size_t left = count(); left > 0; --left) list.push_back(single(of_items));
        return list;
    }

private:
    json single(ValueType type) {
        switch (type) {
            case ValueType::u8: return number<std::uint8_t>();
            case ValueType::i8: return number<std::int8_t>();
            case ValueType::u16: return number<std::uint16_t>();
            case ValueType::i16: return number<std::int16_t>();
            case ValueType::u32: return number<std::uint32_t>();
            case ValueType::i32: return number<std::int32_t>();
            case ValueType::u64: return number<std::uint64_t>();
            case ValueType::i64: return number<std::int64_t>();
            case ValueType::f32: return number<float>();
            case ValueType::f64: return number<double>();
            case ValueType::boolean: return number<std::uint8_t>() != 0;
            case ValueType::string: return string();
            default: fail("its header has a value of the unknown type {}", static_cast<std::uint32_t>(type));
        }
    }

    std::string_view file_;
    size_t position_ = 0;
    size_t items_left_ = most_items;
};

class Writer {
public:
    template <class Number>
    void add(Number number) {
        bytes.append(std::bit_cast<std::array<char, sizeof(Number)>>(number).data(), sizeof(Number));
    }
    void add(const std::string& text) {
        add(std::uint64_t{text.size()});
        bytes += text;
    }
    template <class Item>
    void add(const std::vector<Item>& items) {
        add(std::is_same_v<Item, std::string> ? ValueType::string : ValueType::i32);
        add(std::uint64_t{items.size()});
        for (const Item& item : items) add(item);
    }
    void add(const GgufValue& value) {
        using enum ValueType;
        add(std::array{u32, f32, boolean, string, array, array}.at(value.index()));
        std::visit([this](const auto& kind) { add(kind); }, value);
    }

    std::string bytes;
};

}  // namespace

GgufContents parse_gguf(std::string_view file) {
    if (!file.starts_with(magic)) fail("it is not in the GGUF format");
    Reader reader(file);
    reader.take(magic.size());
    if (const auto version = reader.number<std::uint32_t>(); version != 2 && version != 3)
        fail("it is GGUF of version {}, and only 2 and 3 are supported", version);
    const size_t tensor_count = reader.count();
    GgufContents contents{.values = json::object()};
    for (size_t left = reader.count(); left > 0; --left) {
        const std::string key = reader.string();
        contents.values[key] = reader.value();
    }

    std::map<std::string, size_t> offsets;
    for (size_t index = 0; index < tensor_count; ++index) {
        const std::string name = reader.string();
        const auto dimensions = reader.number<std::uint32_t>();
        if (dimensions > 4 || contents.tensors.contains(name)) fail("its list of tensors is damaged");
        StoredTensor& tensor = contents.tensors[name];
        while (tensor.shape.size() < dimensions)
            tensor.shape.insert(tensor.shape.begin(), reader.number<std::uint64_t>());
        const auto type = reader.number<std::uint32_t>();
        const auto format = std::ranges::find(
            element_formats(), type, [](const ElementFormat& each) { return static_cast<std::uint32_t>(each.type); });
        if (format == element_formats().end()) {
            fail(
                "the tensor {} has the type {}, which is not supported. Choose a file in Q4_K_M, Q5_K_M, Q6_K, Q8_0 or "
                "F16",
                name, name_of_unsupported(type));
        }
        tensor.type = format->type;
        offsets[name] = reader.number<std::uint64_t>();
    }

    const size_t alignment =
        std::min<size_t>(size_in(contents.values, "general.alignment", usual_alignment), file.size());
    const system::Bytes data =
        system::bytes_of(file.substr(std::min(gpu::round_up(reader.position(), alignment), file.size())));
    for (auto& [name, tensor] : contents.tensors) {
        const size_t bytes = stored_bytes(tensor.type, tensor.shape);
        if (offsets[name] > data.size() || bytes > data.size() - offsets[name])
            fail("it is cut off before the end of the tensor {}", name);
        tensor.bytes = data.subspan(offsets[name], bytes);
    }
    return contents;
}

void write_gguf(const std::filesystem::path& path, const GgufValues& values,
                const std::vector<TensorToWrite>& tensors) {
    Writer header{.bytes = std::string(magic)};
    header.add(std::uint32_t{3});
    header.add(std::uint64_t{tensors.size()});
    header.add(std::uint64_t{values.size()});
    for (const auto& [key, value] : values) {
        header.add(key);
        header.add(value);
    }
    std::uint64_t offset = 0;
    for (const TensorToWrite& tensor : tensors) {
        header.add(tensor.name);
        header.add(static_cast<std::uint32_t>(tensor.shape.size()));
        for (size_t axis = tensor.shape.size(); axis-- > 0;) header.add(std::uint64_t{tensor.shape[axis]});
        header.add(static_cast<std::uint32_t>(tensor.type));
        header.add(offset);
        offset += gpu::round_up(stored_bytes(tensor.type, tensor.shape), usual_alignment);
    }
    system::write_durably(path, [&](const system::Append& append) {
        const auto append_aligned = [&](system::Bytes bytes) {
            append(bytes);
            append(std::vector<std::byte>(gpu::round_up(bytes.size(), usual_alignment) - bytes.size()));
        };
        append_aligned(system::bytes_of(header.bytes));
        for (const TensorToWrite& tensor : tensors) append_aligned(encode(tensor.type, tensor.values()));
    });
}

}  // namespace parrotlet
