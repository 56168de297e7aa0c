#include "engine/text/corpus.h"

#include <algorithm>
#include <set>

#include "engine/error.h"
#include "engine/text/stories.h"
#include "engine/text/text_file.h"
#include "engine/text/tokenizer.h"
#include "engine/text/utf8.h"

namespace parrotlet {
namespace {

namespace fs = std::filesystem;

void add_documents(std::string raw, Documents& documents) {
    std::string text = with_unix_line_ends(std::move(raw));
    const std::string_view separator = Tokenizer::control_names.front();
    size_t start = 0;
    for (size_t at = text.find(separator); at != std::string::npos; at = text.find(separator, at + 1)) {
        const size_t end = at + separator.size();
        if ((at > 0 && text[at - 1] != '\n') || (end < text.size() && text[end] != '\n')) continue;
        if (std::string document = text.substr(start, at - start); !is_blank(document))
            documents.push_back(std::move(document));
        start = std::min(end + 1, text.size());
    }
    text.erase(0, start);
    if (!is_blank(text)) documents.push_back(std::move(text));
}

bool has_text_extension(const fs::path& path) {
    const std::string extension = ascii_lower_case(path.extension().string());
    return extension == ".txt" || extension == ".md";
}

std::vector<fs::path> text_files_in(const fs::path& folder, std::vector<std::string>& skipped,
                                    const std::stop_token& stop) {
    std::vector<fs::path> files;
    for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
        throw_if_cancelled(stop);
        if (entry->path().filename().string().starts_with('.')) {
            entry.disable_recursion_pending();
        } else if (entry->is_regular_file() && has_text_extension(*entry) && entry->file_size() > 0) {
            files.push_back(*entry);
        } else if (!entry->is_directory()) {
            skipped.push_back(repair_utf8(entry->path().string()));
        }
    }
    if (files.empty()) fail("{} has no .txt or .md files with text in them", folder.string());
    std::ranges::sort(files);
    return files;
}

}  // namespace

Corpus read_corpus(const TextSource& source, const std::stop_token& stop) {
    Corpus corpus;
    size_t bytes_read = 0;
    std::set<fs::path> seen;  // A file that came twice would be both learned and tested on.
    for (const fs::path& given : source.files) {
        const size_t documents_before = corpus.documents.size();
        bool repeats = false;
        for (const fs::path& path :
             fs::is_directory(given) ? text_files_in(given, corpus.skipped, stop) : std::vector{given}) {
            throw_if_cancelled(stop);
            if (!seen.insert(fs::weakly_canonical(path)).second) {
                repeats = true;
                continue;
            }
            std::string text = read_text_file(path, source.encoding);
            bytes_read += text.size();
            if (bytes_read > most_text_bytes)
                fail("the text is larger than the limit of {} GiB", most_text_bytes >> 30U);
            add_documents(std::move(text), corpus.documents);
        }
        if (corpus.documents.size() == documents_before && !repeats)
            fail("{} is empty but for blank lines", given.string());
    }
    add_documents(repair_utf8(source.pasted), corpus.documents);
    if (source.stories) std::ranges::move(write_stories(), std::back_inserter(corpus.documents));
    if (corpus.documents.empty()) fail("there is no text to learn from");
    std::ranges::sort(corpus.skipped);
    return corpus;
}

size_t total_bytes(const Documents& documents) {
    size_t bytes = 0;
    for (const std::string& document : documents) bytes += document.size();
    return bytes;
}

size_t validation_bytes(size_t text_bytes) {
    constexpr size_t shortest_text = 10;
    constexpr size_t most = 256'000;
    if (text_bytes < shortest_text)
        fail("the text is too short to learn from: it has fewer than {} bytes", shortest_text);
    return std::min(text_bytes - text_bytes * 9 / 10, most);
}

Documents take_validation(Documents& documents) {
    Documents validation;
    for (size_t wanted = validation_bytes(total_bytes(documents)); wanted > 0;) {
        std::string& last = documents.back();
        const size_t cut = character_start(last, last.size() - std::min(wanted, last.size()));
        validation.push_back(last.substr(cut));
        wanted -= std::min(wanted, last.size());
        last.resize(cut);
        if (last.empty()) documents.pop_back();
    }
    std::ranges::reverse(validation);
    return validation;
}

}  // namespace parrotlet
