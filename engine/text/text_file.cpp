#include "engine/text/text_file.h"

#include <unicode/ucnv.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "engine/error.h"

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

/// Takes any byte-order mark off `bytes`, and returns its encoding.
const char* take_mark(std::string_view& bytes) {
    UErrorCode status = U_ZERO_ERROR;
    std::int32_t length = 0;
    const std::string start(bytes.substr(0, 4));
    const char* marked =
        ucnv_detectUnicodeSignature(start.data(), static_cast<std::int32_t>(start.size()), &length, &status);
    if (marked == nullptr || std::string_view(marked) == "UTF-7") return nullptr;  // Whose mark is plain ASCII.
    bytes.remove_prefix(static_cast<size_t>(length));
    return marked;
}

}  // namespace

Input Input::of_file(const std::filesystem::path& path) {
    const std::string name = path.string();
    if (std::error_code unreadable; !std::filesystem::is_regular_file(path, unreadable))
        throw Unreadable(name, std::filesystem::exists(path, unreadable) ? "it is not a file" : "it does not exist");
    const auto file = std::make_shared<std::ifstream>(path, std::ios::binary);
    const auto check = [name](bool is_sound) {
        if (!is_sound) throw Unreadable(name, "it cannot be read: " + std::generic_category().message(errno));
    };
    check(file->is_open());
    return {.name = name, .size = std::filesystem::file_size(path), .read = [file, check](std::span<char> bytes) {
                check(!file->read(bytes.data(), static_cast<std::streamsize>(bytes.size())).bad());
                return static_cast<size_t>(file->gcount());
            }};
}

Input Input::of_memory(std::string name, std::string_view bytes) {
    return {.name = std::move(name), .size = bytes.size(), .read = [bytes](std::span<char> out) mutable {
                const size_t count = bytes.copy(out.data(), out.size());
                bytes.remove_prefix(count);
                return count;
            }};
}

std::string Input::whole(size_t most_bytes) const {
    if (size > most_bytes)
        throw Unreadable(name, fmt::format("it is larger than the limit of {} MiB for such a file", most_bytes >> 20U));
    std::string bytes(size + 1, '\0');  // An archive compares its checksum only on meeting the end.
    bytes.resize(read(bytes));
    return bytes;
}

struct TextReader::Converter {
    explicit Converter(const std::string& encoding) : from(open_strict_converter(encoding)) {}

    /// Returns whether all of `bytes` decoded. If not, `text` has what came before the fault.
    bool decode(std::string_view bytes, bool is_last, std::string& text) {
        const char* source = bytes.data();
        for (std::array<char, 1 << 14> part{};;) {
            UErrorCode status = U_ZERO_ERROR;
            char* target = part.data();
            ucnv_convertEx(to.getAlias(), from.getAlias(), &target, part.data() + part.size(), &source,
                           bytes.data() + bytes.size(), pivot.data(), &pivot_source, &pivot_target,
                           pivot.data() + pivot.size(), 0, static_cast<UBool>(is_last), &status);
            text.append(part.data(), target);
            if (status != U_BUFFER_OVERFLOW_ERROR) return U_SUCCESS(status) != 0;
        }
    }

    icu::LocalUConverterPointer from;
    icu::LocalUConverterPointer to = open_strict_converter("UTF-8");
    std::array<UChar, 4096> pivot{};
    UChar* pivot_source = pivot.data();
    UChar* pivot_target = pivot.data();
};

// A block is so large that nearly every file is known to be sound before any of it is used.
TextReader::TextReader(Input input, const std::string& encoding, LineEnds line_ends)
    : input_(std::move(input)),
      encoding_(encoding.empty() ? "UTF-8" : encoding),
      line_ends_(line_ends),
      bytes_(std::min<size_t>(input_.size + 8, 8 << 20), '\0') {
    if (peek().empty()) throw Unreadable(name(), "it is empty");
}

TextReader::~TextReader() = default;

std::string_view TextReader::peek() {
    sgetc();
    return {gptr(), egptr()};
}

std::string_view TextReader::take() {
    const std::string_view text = peek();
    setg(eback(), egptr(), egptr());
    return text;
}

std::string TextReader::take_all() {
    std::string text;
    text.reserve(input_.size);
    while (!peek().empty()) text += take();
    return text;
}

bool TextReader::take_line(std::string& line) {
    constexpr size_t longest = 64 << 20;
    line.clear();
    while (!peek().empty()) {
        if (const size_t end = peek().find('\n'); end != std::string_view::npos) {
            line += peek().substr(0, end);
            gbump(static_cast<int>(end + 1));
            return true;
        }
        line += take();
        if (line.size() > longest)
            throw Unreadable(fmt::format("{}, line {}", name(), lines_ + 1),
                             fmt::format("it is longer than the limit of {} MiB", longest >> 20U));
    }
    return !line.empty();
}

TextReader::int_type TextReader::underflow() {
    while (gptr() == egptr() && !has_ended_) decode_block();
    return gptr() == egptr() ? traits_type::eof() : traits_type::to_int_type(*gptr());
}

void TextReader::decode_block() {
    before_block_ += block_.size();
    lines_ += static_cast<size_t>(std::ranges::count(block_, '\n'));
    std::string_view bytes(bytes_.data(), input_.read(bytes_));
    has_ended_ = bytes.size() < bytes_.size();
    if (!converter_) {
        if (const char* marked = take_mark(bytes)) encoding_ = marked;
        converter_ = std::make_unique<Converter>(encoding_);
    }
    block_.clear();
    const bool decoded = converter_->decode(bytes, has_ended_, block_);
    if ((decoded ? block_ : bytes).find('\0') != std::string_view::npos && (decoded || encoding_ == "UTF-8")) {
        throw Unreadable(name(),
                         "it is not plain text. Save it as a .txt file, or if it is UTF-16, choose that encoding "
                         "(--encoding UTF-16LE)");
    }
    if (line_ends_ == LineEnds::unix_style || !decoded) {
        if (std::exchange(after_return_, block_.ends_with('\r')) && block_.starts_with('\n')) block_.erase(0, 1);
        block_ = with_unix_line_ends(std::move(block_));
    }
    if (!decoded) {
        throw Unreadable(
            fmt::format("{}, line {}", name(), lines_ + static_cast<size_t>(std::ranges::count(block_, '\n')) + 1),
            fmt::format(
                "it is not {} text. Choose the file's encoding (such as --encoding windows-1252), or save it as UTF-8",
                encoding_));
    }
    setg(block_.data(), block_.data(), block_.data() + block_.size());
}

bool is_encoding_of_bytes(const std::string& name) {
    UErrorCode status = U_ZERO_ERROR;
    const icu::LocalUConverterPointer converter(ucnv_open(name.c_str(), &status));
    return U_SUCCESS(status) != 0 && ucnv_getMinCharSize(converter.getAlias()) == 1;
}

std::string read_text_file(const std::filesystem::path& path, const std::string& encoding) {
    Input input = Input::of_file(path);
    if (input.size > size_t{2} << 30U) throw Unreadable(input.name, "it is larger than the limit of 2 GiB");
    return TextReader(std::move(input), encoding, TextReader::LineEnds::as_they_are).take_all();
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

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view spaces = " \t\n\r\f\v";
    text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
    return text.substr(0, text.find_last_not_of(spaces) + 1);
}

}  // namespace parrotlet
