// A run's documents, on disk while its tokenizer is made, and their division into a part to learn from and a part to be
// tested on. Its memory does not grow with the text.
#pragma once

#include <fstream>
#include <unordered_map>

#include "engine/data/source.h"
#include "system/files.h"

struct XXH3_state_s;

namespace parrotlet {

/// How many of a text's bytes are held out: a tenth, but no more than `most`.
size_t validation_bytes(size_t text_bytes, size_t most);

class Corpus {
public:
    /// It keeps its files in a folder of its own in `parent`.
    explicit Corpus(const std::filesystem::path& parent);

    void add(const Document& document);

    /// Holds out a seeded tenth of the conversations, and the end of the text, with `most_bytes` at most.
    /// Whatever is held out is taken from every copy of its document.
    void hold_out(std::uint64_t seed, size_t most_bytes);
    /// Holds out the documents from this one on instead. Returns how many earlier ones are copies of them, and go too.
    size_t hold_out_from(size_t first);

    /// A long text comes in pieces, which are cut where that changes no token.
    void read_training(const TakeDocument& take);
    void read_validation(const TakeDocument& take);
    /// All of a small training part, or stretches spread evenly over a large one.
    std::vector<std::string> excerpts(size_t enough_bytes);

private:
    struct Entry {
        std::uint64_t offset = 0, size = 0, hash = 0;
        std::uint64_t is_conversation = 0;
    };

    void for_entries(size_t first, size_t end, const std::function<void(const Entry&)>& visit);
    /// Those of the training part, less what is held out of each.
    void for_training(const std::function<void(const Entry&)>& visit);
    std::unordered_map<std::uint64_t, size_t> count_copies(const std::vector<Entry>& wanted);
    void hold_out_conversations(std::uint64_t seed, size_t most_bytes);
    void hold_out_end(size_t most_bytes);
    std::string read(size_t offset, size_t size);
    void read_document(const Entry& entry, const TakeDocument& take);
    void check_files() const;

    system::TemporaryFolder folder_;
    std::fstream text_, index_;
    std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> hash_;
    Entry next_;
    size_t read_to_ = SIZE_MAX;  ///< Where `text_` stands, since seeking throws its buffer away.
    size_t documents_ = 0;       ///< Once it is divided, without those of a validation file.
    size_t conversations_ = 0;
    std::vector<Entry> validation_;
    std::unordered_map<std::uint64_t, size_t> held_bytes_;  ///< Of the end of each document with this hash.
};

}  // namespace parrotlet
