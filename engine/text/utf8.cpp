#include "engine/text/utf8.h"

#include <unicode/normalizer2.h>
#include <unicode/unistr.h>
#include <unicode/utf8.h>

#include <cctype>

namespace parrotlet {

std::string repair_utf8(std::string_view bytes) {
    std::string text;
    return icu::UnicodeString::fromUTF8(bytes).toUTF8String(text);
}

size_t character_start(std::string_view text, size_t offset) {
    if (offset >= text.size()) return text.size();
    while (offset > 0 && U8_IS_TRAIL(text[offset])) --offset;
    return offset;
}

std::string spell_utf16_unit(char16_t unit) {
    std::string bytes(U8_MAX_LENGTH, '\0');
    size_t length = 0;
    U8_APPEND_UNSAFE(bytes, length, unit);
    return bytes.substr(0, length);
}

std::string normalise_to_nfc(std::string_view text) {
    std::string normal;
    icu::StringByteSink<std::string> sink(&normal);
    UErrorCode status = U_ZERO_ERROR;
    icu::Normalizer2::getNFCInstance(status)->normalizeUTF8(0, text, sink, nullptr, status);
    return normal;
}

std::string ascii_lower_case(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    return lower;
}

size_t complete_length(std::string_view bytes) {
    auto length = std::ssize(bytes);  // Signed, or the macro would look before the first byte.
    U8_TRUNCATE_IF_INCOMPLETE(bytes, 0, length);
    return static_cast<size_t>(length);
}

}  // namespace parrotlet
