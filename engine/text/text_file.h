// Reads a file's bytes as UTF-8 text, whole or a block at a time.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <streambuf>
#include <string>
#include <utility>

namespace parrotlet {

/// A file, or a part of one, that cannot be used.
struct Unreadable : std::runtime_error {
    Unreadable(const std::string& place, const std::string& reason)
        : std::runtime_error(place + ": " + reason), place(place), reason(reason) {}

    std::string place;
    std::string reason;  ///< With the remedy, where there is one.
};

/// A file on disk, in an archive or in memory.
struct Input {
    std::string name;
    size_t size = 0;
    std::function<size_t(std::span<char>)> read;  ///< Fills the span unless the file ends, and says how much it gave.

    static Input of_file(const std::filesystem::path& path);
    /// `bytes` outlive it.
    static Input of_memory(std::string name, std::string_view bytes);

    /// Throws if it has more than `most_bytes`.
    [[nodiscard]] std::string whole(size_t most_bytes) const;
};

/// Decodes as a byte-order mark says, else as `encoding` (an ICU name), else as UTF-8, and makes every line end LF.
/// It never guesses: a file that is empty, binary or wrongly encoded is Unreadable.
class TextReader : public std::streambuf {
public:
    enum class LineEnds : std::uint8_t { unix_style, as_they_are };

    TextReader(Input input, const std::string& encoding, LineEnds line_ends = LineEnds::unix_style);
    ~TextReader() override;

    [[nodiscard]] const std::string& name() const { return input_.name; }
    /// What is left of the current block, or else the next. It is empty only at the end.
    std::string_view peek();
    /// The same, and moves past it.
    std::string_view take();
    std::string take_all();
    /// Without its line end. False at the end of the text.
    bool take_line(std::string& line);
    /// How many bytes of text have been taken.
    [[nodiscard]] size_t position() const { return before_block_ + static_cast<size_t>(gptr() - eback()); }

protected:
    int_type underflow() override;

private:
    struct Converter;
    void decode_block();

    Input input_;
    std::string encoding_;
    LineEnds line_ends_;
    std::unique_ptr<Converter> converter_;
    std::string bytes_, block_;
    size_t before_block_ = 0;
    size_t lines_ = 0;  ///< That end before the block.
    bool after_return_ = false;
    bool has_ended_ = false;
};

/// Whether ICU has an encoding of this name, in which a character can be one byte.
bool is_encoding_of_bytes(const std::string& name);

/// As it is, line ends included. The file may have 2 GiB at most.
std::string read_text_file(const std::filesystem::path& path, const std::string& encoding = {});

/// Turns CRLF and CR into LF.
std::string with_unix_line_ends(std::string text);

bool is_blank(std::string_view text);
std::string_view trimmed(std::string_view text);

}  // namespace parrotlet
