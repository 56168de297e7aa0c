// Keeping UTF-8 whole: tokens and byte counts cut characters, and nothing that leaves the engine may.
#pragma once

#include <string>
#include <string_view>

namespace parrotlet {

/// Replaces whatever is not UTF-8 with U+FFFD.
std::string repair_utf8(std::string_view bytes);

/// The start of the character that contains byte `offset`, or the end of the text.
size_t character_start(std::string_view text, size_t offset);

/// The three bytes that UTF-8 would give half of a UTF-16 pair, if it were a character.
std::string spell_utf16_unit(char16_t unit);

std::string normalise_to_nfc(std::string_view text);

/// Leaves every other byte as it is, so it suits extensions and the starts of binary files.
std::string ascii_lower_case(std::string_view text);

/// The length of `bytes` without a last character that more bytes could still complete.
size_t complete_length(std::string_view bytes);

}  // namespace parrotlet
