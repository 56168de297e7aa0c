// Reads a text file as UTF-8.
#pragma once

#include <filesystem>
#include <string>

namespace parrotlet {

/// The most text that one run takes.
constexpr size_t most_text_bytes = size_t{2} << 30U;

/// Decodes as the file's byte-order mark says, else as `encoding` (an ICU name), else as UTF-8. It never guesses:
/// a file that is missing, empty, binary or wrongly encoded is refused by name.
std::string read_text_file(const std::filesystem::path& path, const std::string& encoding = {});

/// Turns CRLF and CR into LF.
std::string with_unix_line_ends(std::string text);

bool is_blank(std::string_view text);

}  // namespace parrotlet
