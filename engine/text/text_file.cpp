#include "engine/text/text_file.h"

#include <unicode/ucnv.h>

#include <algorithm>
#include <array>

#include "engine/error.h"
#include "system/files.h"

namespace parrotlet {
namespace {

icu::LocalUConverterPointer open_strict_converter(const std::string& encoding) {
    UErrorCode status = U_ZERO_ERROR;
    icu::LocalUConverterPointer converter(ucnv_open(encoding.c_str(), &status));
    ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
    if (U_FAILURE(status) != 0)
        fail("there is no encoding called \"{}\"; try UTF-8, UTF-16LE or windows-1252", encoding);
    return converter;
}

/// Returns whether all of `bytes` decoded. If not, `text` has what came before the fault.
bool decode(std::string_view bytes, const std::string& encoding, std::string& text) {
    const auto from = open_strict_converter(encoding);
    const auto to = open_strict_converter("UTF-8");
    std::array<UChar, 4096> pivot{};
    UChar* pivot_source = pivot.data();
    UChar* pivot_target = pivot.data();
    const char* source = bytes.data();
    text.reserve(bytes.size());
    for (std::array<char, 1 << 16> block{};;) {
        UErrorCode status = U_ZERO_ERROR;
        char* target = block.data();
        ucnv_convertEx(to.getAlias(), from.getAlias(), &target, block.data() + block.size(), &source,
                       bytes.data() + bytes.size(), pivot.data(), &pivot_source, &pivot_target,
                       pivot.data() + pivot.size(), 0, 1, &status);
        text.append(block.data(), target);
        if (status != U_BUFFER_OVERFLOW_ERROR) return U_SUCCESS(status) != 0;
    }
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path, const std::string& encoding) {
    const std::string name = path.string();
    if (!std::filesystem::exists(path)) fail("{} does not exist", name);
    if (!std::filesystem::is_regular_file(path)) fail("{} is not a file", name);
    const system::MappedFile file(path);
    std::string_view bytes = file.text();
    if (bytes.size() > most_text_bytes) fail("{} is larger than the limit of {} GiB", name, most_text_bytes >> 30U);
    if (bytes.empty()) fail("{} is empty", name);

    UErrorCode status = U_ZERO_ERROR;
    std::int32_t mark_length = 0;
    const std::string start(bytes.substr(0, 4));
    const char* marked =
        ucnv_detectUnicodeSignature(start.data(), static_cast<std::int32_t>(start.size()), &mark_length, &status);
    const bool has_mark = marked != nullptr && std::string_view(marked) != "UTF-7";  // Whose mark is plain ASCII.
    std::string chosen = encoding.empty() ? "UTF-8" : encoding;
    if (has_mark) {
        chosen = marked;
        bytes.remove_prefix(static_cast<size_t>(mark_length));
    }

    std::string text;
    const bool decoded = decode(bytes, chosen, text);
    if ((decoded ? text : bytes).find('\0') != std::string_view::npos && (decoded || chosen == "UTF-8")) {
        fail(
            "{} is not plain text. Save it as a .txt file, or if it is UTF-16, choose that encoding (--encoding "
            "UTF-16LE)",
            name);
    }
    if (!decoded) {
        fail(
            "{}, line {}, is not {} text. Choose the file's encoding (such as --encoding windows-1252), or save it as "
            "UTF-8",
            name, std::ranges::count(with_unix_line_ends(text), '\n') + 1, chosen);
    }
    if (text.empty()) fail("{} is empty", name);
    return text;
}

std::string with_unix_line_ends(std::string text) {
    size_t length = std::min(text.find('\r'), text.size());
    for (size_t at = length; at < text.size(); ++at) {
        const bool is_return = text[at] == '\r';
        if (is_return && text[at + 1] == '\n') continue;
        text[length++] = is_return ? '\n' : text[at];
    }
    text.resize(length);
    return text;
}

bool is_blank(std::string_view text) {
    return text.find_first_not_of(" \t\r\n") == std::string_view::npos;
}

}  // namespace parrotlet
