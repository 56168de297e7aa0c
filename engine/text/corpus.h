// The user's text as documents, and its division into a part to learn from and a part to be tested on.
#pragma once

#include <filesystem>
#include <stop_token>
#include <string>
#include <vector>

namespace parrotlet {

struct TextSource {
    std::vector<std::filesystem::path> files;  ///< A folder stands for its .txt and .md files.
    std::string pasted;
    bool stories = false;  ///< The built-in sample.
    std::string encoding;

    [[nodiscard]] bool empty() const { return files.empty() && pasted.empty() && !stories; }
};

using Documents = std::vector<std::string>;

struct Corpus {
    Documents documents;
    std::vector<std::string> skipped;  ///< Files in folders that were left out.
};

/// Each file is a document, and a line that holds only `<|endoftext|>` starts another.
Corpus read_corpus(const TextSource& source, const std::stop_token& stop = {});

size_t total_bytes(const Documents& documents);

/// How many of a text's bytes `take_validation` takes: a tenth, but no more than a steady estimate needs.
size_t validation_bytes(size_t text_bytes);

/// Removes the end of the text, and returns it.
Documents take_validation(Documents& documents);

}  // namespace parrotlet
