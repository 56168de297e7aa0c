#include "engine/data/sources.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/data/columns.h"
#include "engine/data/readers.h"
#include "engine/error.h"
#include "engine/formats/zip.h"
#include "engine/text/stories.h"
#include "engine/text/utf8.h"

namespace parrotlet {
namespace {

namespace fs = std::filesystem;
using Reader = void (*)(const Input&, Collector&);

/// In lower case. A name such as README stands for its own.
std::string extension_of(const fs::path& path) {
    return ascii_lower_case(path.has_extension() ? path.extension().string().substr(1) : path.filename().string());
}

bool lists(std::string_view words, const std::string& word) {
    return !word.empty() && word.find(' ') == std::string::npos &&
           fmt::format(" {} ", words).find(' ' + word + ' ') != std::string::npos;
}

/// Null for a kind that we do not know. A folder may hold keys and logs, so only these are taken from one.
Reader reader_for(const std::string& name) {
    static constexpr auto readers = std::to_array<std::pair<std::string_view, Reader>>(
        {{"txt text md markdown mdx rst org tex adoc srt vtt readme license makefile dockerfile", read_plain_text},
         {"c h cc cpp cxx hpp hh cs java kt scala go rs swift m mm py pyi ipy rb php pl lua r jl js mjs jsx ts tsx vue "
          "svelte css scss sh bash zsh ps1 bat sql hs ml ex exs erl clj lisp el scm dart zig nim f90 pas asm s cu glsl "
          "comp cmake proto",
          read_plain_text},
         {"csv tsv tab", read_table},
         {"json jsonl ndjson", read_json_records},
         {"html htm xhtml", read_html},
         {"docx", read_docx},
         {"epub", read_epub},
         {"pdf", read_pdf}});
    static constexpr auto remedies = std::to_array<std::pair<std::string_view, std::string_view>>(
        {{"parquet arrow feather", "convert it to JSON Lines or CSV"},
         {"xlsx xls ods numbers", "save it as CSV"},
         {"doc odt rtf pages", "save it as .docx or plain text"},
         {"zip gz tgz bz2 xz zst 7z rar tar", "unpack it first"}});
    const std::string extension = extension_of(name);
    for (const auto& [extensions, reader] : readers) {
        if (lists(extensions, extension)) return reader;
    }
    for (const auto& [extensions, remedy] : remedies) {
        if (lists(extensions, extension))
            throw Unreadable(name, fmt::format("Parrotlet does not read this .{} file; {}", extension, remedy));
    }
    return nullptr;
}

bool is_hidden(const fs::path& name) {
    return (name.string().starts_with('.') && name != "." && name != "..") || name == "__MACOSX";
}

class Sources {
public:
    Sources(Collector& collector, const Survey& survey, SharedProgress& progress, std::stop_token stop)
        : collector_(collector), survey_(survey), progress_(progress), stop_(std::move(stop)) {}

    void read_given(const fs::path& given) {
        if (seen_.contains(fs::weakly_canonical(given))) return;
        const size_t documents = survey_.documents;
        const size_t omissions = survey_.omissions.size();
        const size_t repeats = repeats_;
        if (fs::is_directory(given)) {
            for (const fs::path& file : files_in(given)) leaving_out_faults([&] { read_file(file, nullptr); });
        } else {
            read_file(given, read_plain_text);
        }
        if (survey_.documents > documents || repeats_ > repeats) return;
        if (survey_.omissions.size() == omissions) throw Unreadable(given.string(), "it has nothing to learn from");
        const Omission& last = survey_.omissions.back();
        fail("{} has nothing to learn from. {}: {}", given.string(), last.place, last.reason);
    }

private:
    std::vector<fs::path> files_in(const fs::path& folder) {
        std::vector<fs::path> files;
        std::set<std::pair<fs::path, std::string>> left_out;
        for (std::vector<fs::path> waiting{folder}; !waiting.empty();) {
            const fs::path current = waiting.back();
            waiting.pop_back();
            std::error_code error;
            for (const fs::directory_entry& entry : fs::directory_iterator(current, error)) {
                throw_if_cancelled(stop_);
                if (std::error_code broken; is_hidden(entry.path().filename())) {
                    left_out.emplace(entry, "it is hidden");
                } else if (!entry.is_directory(broken)) {
                    files.push_back(entry);
                } else if (entry.is_symlink()) {
                    left_out.emplace(entry, "it is a link to a folder; give that by name");
                } else {
                    waiting.push_back(entry);
                }
            }
            if (error) left_out.emplace(current, "it cannot be read: " + error.message());
        }
        for (const auto& [path, reason] : left_out) collector_.leave_out(path.string(), reason);
        std::ranges::sort(files);
        return files;
    }

    /// One bad file among many does not stop the rest.
    void leaving_out_faults(const std::function<void()>& read) {
        const size_t bytes = survey_.bytes;
        try {
            read();
        } catch (const Unreadable& error) {
            collector_.break_off();
            collector_.leave_out(error.place,
                                 error.reason + (survey_.bytes > bytes ? ". Only the start of the file is used" : ""));
        }
    }

    void read_file(const fs::path& path, Reader otherwise) {
        const Input input = Input::of_file(path);
        if (!seen_.insert(fs::weakly_canonical(path)).second) {
            ++repeats_;
        } else if (extension_of(path) == "zip") {
            read_archive(Zip(path), input.name);
        } else {
            read_input(input, otherwise);
        }
    }

    void read_archive(const Zip& zip, const std::string& name) {
        zip.check_expansion();
        for (const Zip::Entry& entry : zip.entries()) {
            if (std::ranges::any_of(fs::path(entry.path), is_hidden)) {
                collector_.leave_out(name + '/' + entry.path, "it is hidden");
            } else {
                leaving_out_faults([&] { read_input(zip.open(entry), nullptr); });
            }
        }
    }

    void read_input(const Input& input, Reader otherwise) {
        const Reader known = reader_for(input.name);
        if (known == nullptr && otherwise == nullptr)
            throw Unreadable(input.name,
                             "it is not a kind of file that Parrotlet knows; if it is text, give it by name");
        if (input.size > most_text_bytes)
            throw Unreadable(input.name, fmt::format("it is larger than the limit of {} GiB", most_text_bytes >> 30U));
        Progress progress{.activity = repair_utf8("Reading " + fs::path(input.name).filename().string()),
                          .total = input.size,
                          .in_bytes = true};
        Input watched = input;
        watched.read = [&](std::span<char> bytes) {
            throw_if_cancelled(stop_);
            progress_.set(progress);
            const size_t count = input.read(bytes);
            progress.done += count;
            return count;
        };
        const size_t found = survey_.documents + survey_.omitted;
        (known != nullptr ? known : otherwise)(watched, collector_);
        if (survey_.documents + survey_.omitted == found)
            throw Unreadable(input.name, "it is empty but for blank lines, markup or a header");
    }

    Collector& collector_;
    const Survey& survey_;
    SharedProgress& progress_;
    std::stop_token stop_;
    std::set<fs::path> seen_;
    size_t repeats_ = 0;
};

/// A mistyped name must not quietly leave the choice to us.
void check_columns(const std::vector<std::string>& wanted, const Survey& survey) {
    const auto has_them = [&](const Table& table) {
        return std::ranges::all_of(wanted, [&](const std::string& name) {
            const auto is_it = [&](const auto& use) {
                const auto number = std::ranges::find(table.names, use.second) - table.names.begin() + 1;
                return is_same_column(use.second, name) || std::to_string(number) == name;
            };
            return std::ranges::any_of(table.uses, is_it);
        });
    };
    if (wanted.empty() || std::ranges::any_of(survey.tables, has_them)) return;
    if (survey.tables.empty()) fail("columns were chosen, but none of the files is a table or has JSON records");
    const Table& first = survey.tables.front();
    fail("no file has the columns {}; {} has {}", fmt::join(wanted, " and "), first.file, fmt::join(first.names, ", "));
}

}  // namespace

bool has_columns(const fs::path& file) {
    return extension_of(file) != "zip" && (reader_for(file) == read_table || reader_for(file) == read_json_records);
}

void read_source(const TextSource& source, Survey& survey, const TakeDocument& take, SharedProgress& progress,
                 const std::stop_token& stop) {
    if (source.columns.size() > 2 ||
        (source.columns.size() == 2 && is_same_column(source.columns[0], source.columns[1])))
        fail("choose one column for a text, or two different ones for a question and its answer");
    Collector collector(source, survey, take, stop);
    Sources sources(collector, survey, progress, stop);
    for (const fs::path& given : source.files) sources.read_given(given);
    check_columns(source.columns, survey);
    if (!is_blank(source.pasted)) {
        const TextSource as_utf8;
        Collector pasted(as_utf8, survey, take, stop);
        read_plain_text(Input::of_memory("the pasted text", repair_utf8(source.pasted)), pasted);
    }
    if (source.sample == BuiltIn::stories) {
        for (std::string& story : write_stories()) collector.add({.text = std::move(story)});
    }
    if (source.sample == BuiltIn::conversations) {
        for (Messages& conversation : write_conversations()) collector.add({.messages = std::move(conversation)});
    }
    if (survey.documents == 0) fail("there is no text to learn from");
}

}  // namespace parrotlet
