// Cuts text into the pieces, roughly words, that no token crosses.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace parrotlet {

/// Qwen2's pattern, which transformers and llama.cpp both know. Our own tokenizers use it.
constexpr std::string_view split_pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view gpt2_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr std::string_view llama3_pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view digit_pattern = R"(\p{N})";

class Splitter {
public:
    using Visit = std::function<void(std::string_view)>;

    /// Each pattern cuts the pieces that the one before left, at both ends of every match. Throws if one is not valid.
    explicit Splitter(const std::vector<std::string>& patterns = {std::string(split_pattern)});

    /// `text` must be UTF-8.
    void for_each_piece(std::string_view text, const Visit& visit) const { split(text, 0, visit); }

private:
    struct Pattern;
    void split(std::string_view text, size_t stage, const Visit& visit) const;

    std::vector<std::shared_ptr<const Pattern>> patterns_;
};

/// For our own pattern: a place past `offset` where the text can be cut with no change to its pieces, or else its end.
size_t piece_boundary_after(std::string_view text, size_t offset);

}  // namespace parrotlet
