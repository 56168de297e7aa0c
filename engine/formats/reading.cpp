#include "engine/formats/reading.h"

#include <algorithm>

#include "engine/text/utf8.h"

namespace parrotlet {

using nlohmann::json;

JsonExtent extent_of(std::string_view text) {
    JsonExtent extent;
    std::vector<size_t> fields;  // So far, within each bracket that is open.
    bool in_string = false;
    for (size_t at = 0; at < text.size() && extent.depth <= deepest_json; ++at) {
        const char byte = text[at];
        if (byte == '\\') ++at;
        if (byte == '"') in_string = !in_string;
        if (in_string) continue;
        if (byte == '[' || byte == '{') {
            fields.push_back(0);
            extent.depth = std::max(extent.depth, fields.size());
        }
        if (fields.empty()) continue;
        if (byte == ':') extent.fields = std::max(extent.fields, ++fields.back());
        if (byte == ']' || byte == '}') fields.pop_back();
    }
    return extent;
}

json parse_object(std::string_view text) {
    if (text.size() > 200'000'000) fail("it has more than 200 MB of JSON");
    if (extent_of(text).depth > deepest_json) fail("its JSON is nested more than {} deep", deepest_json);
    json object = json::parse(text);
    if (!object.is_object()) fail("its JSON is not an object");
    return object;
}

bool has(const json& object, const std::string& field) {
    return object.contains(field) && !object[field].is_null();
}

size_t size_in(const json& object, const std::string& field, std::optional<size_t> otherwise) {
    if (!has(object, field) && otherwise) return *otherwise;
    if (!has(object, field) || !object[field].is_number_integer() || object[field] <= 0)
        fail("\"{}\" must be a whole number above zero", field);
    return object[field];
}

void require(const json& object, const std::string& field, std::initializer_list<json> supported) {
    if (has(object, field) && std::ranges::count(supported, object[field]) == 0)
        fail("\"{}\": {:.200} is not supported", field,
             object[field].dump(-1, ' ', false, json::error_handler_t::replace));
}

system::MappedFile map_download(const std::filesystem::path& path) {
    std::error_code unknown;  // Opening it says why.
    if (std::filesystem::exists(path, unknown) && !std::filesystem::is_regular_file(path))
        fail("{} is not a file", path.string());
    system::MappedFile file(path);
    if (file.text().empty()) fail("{} is empty; download it again", path.string());
    std::string start = ascii_lower_case(file.text().substr(0, 200));
    start.erase(0, start.find_first_not_of(" \t\r\n\xef\xbb\xbf"));
    if (start.starts_with("version https://git-lfs"))
        fail("{} is a Git LFS pointer, not the file itself; run \"git lfs pull\" in its folder", path.string());
    if (start.starts_with("<!doctype") || start.starts_with("<html") || start.starts_with("<?xml"))
        fail("{} is a web page, not a model's file; download it again", path.string());
    return file;
}

std::string without_code(const json::exception& error) {
    const std::string_view message = error.what();
    return fmt::format("{:.300}", message.substr(message.find(']') + 2));
}

std::string cause_of(const std::exception& error) {
    const auto* of_json = dynamic_cast<const json::exception*>(&error);
    if (of_json == nullptr) return error.what();
    return fmt::format("it is damaged ({})", without_code(*of_json));
}

json read_json(const std::filesystem::path& path) {
    return read_file(path, [](const system::MappedFile& file) { return parse_object(file.text()); });
}

}  // namespace parrotlet
