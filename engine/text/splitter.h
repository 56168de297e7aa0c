// Cuts text into the pieces, roughly words, that no token crosses.
#pragma once

#include <functional>
#include <string_view>

namespace parrotlet {

/// Qwen2's pattern, which transformers and llama.cpp both know.
constexpr std::string_view split_pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

/// `text` must be UTF-8.
void for_each_piece(std::string_view text, const std::function<void(std::string_view)>& visit);

/// A place past `offset` where the text can be cut with no change to its pieces, or else its end.
size_t piece_boundary_after(std::string_view text, size_t offset);

}  // namespace parrotlet
