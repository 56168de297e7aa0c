// What the readers of model files share: bounded JSON, and errors that name the file.
#pragma once

#include <nlohmann/json.hpp>

#include "engine/error.h"
#include "system/files.h"

namespace parrotlet {

/// The library copies a value by recursion, so a deeper one could overflow the stack.
constexpr size_t deepest_json = 64;

struct JsonExtent {
    size_t depth = 0;   ///< Of its brackets. Measuring stops once that is past `deepest_json`.
    size_t fields = 0;  ///< Of its largest object.
};

/// Without parsing the text.
JsonExtent extent_of(std::string_view text);

/// Throws unless the text is a JSON object of at most 200 MB, nested at most 64 deep.
nlohmann::json parse_object(std::string_view text);

/// Whether the field is there and is not null.
bool has(const nlohmann::json& object, const std::string& field);
/// Throws unless it is a whole number that `Number` holds. The library would round a fraction, and wrap or overflow the
/// rest.
template <class Number = size_t>
Number count_in(const nlohmann::json& value) {
    if (!value.is_number_integer() || value < 0 || !std::in_range<Number>(value.get<size_t>()))
        fail("it is damaged: {:.40} stands where a count or an id should",
             value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
    return value.get<Number>();
}
/// Throws, naming the field, unless it is a whole number above zero, or is missing and has a default.
size_t size_in(const nlohmann::json& object, const std::string& field, std::optional<size_t> otherwise = {});
/// Throws, naming the field, if it is there with any other value than these.
void require(const nlohmann::json& object, const std::string& field, std::initializer_list<nlohmann::json> supported);

/// Maps a file. Throws if it is empty, or is one of the things that a failed download leaves in place of one.
system::MappedFile map_download(const std::filesystem::path& path);

/// The parser's message, cut to a line or two, and without the code in front.
std::string without_code(const nlohmann::json::exception& error);

/// Says what a failure of `read` was, without the parser's own codes.
std::string cause_of(const std::exception& error);

/// Calls `read(file)`, and puts the file's name in front of whatever goes wrong.
template <class Read>
auto read_file(const std::filesystem::path& path, const Read& read) {
    const system::MappedFile file = map_download(path);
    try {
        return read(file);
    } catch (const std::bad_alloc&) {
        throw;
    } catch (const std::exception& error) {
        fail("cannot use {}: {}", path.string(), cause_of(error));
    }
}

nlohmann::json read_json(const std::filesystem::path& path);

}  // namespace parrotlet
