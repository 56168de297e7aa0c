#include "engine/text/utf8.h"

#include <unicode/unistr.h>
#include <unicode/utf8.h>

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

size_t complete_length(std::string_view bytes) {
    size_t length = bytes.size();
    U8_TRUNCATE_IF_INCOMPLETE(bytes, 0, length);
    return length;
}

}  // namespace parrotlet
