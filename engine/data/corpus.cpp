#include "engine/data/corpus.h"

#include <xxhash.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "engine/error.h"
#include "engine/text/splitter.h"
#include "engine/text/utf8.h"

namespace parrotlet {
namespace {

constexpr char field_end = '\xff';  // Of each field of a message. UTF-8 never has it.
constexpr auto read_and_write = std::ios::binary | std::ios::in | std::ios::out | std::ios::trunc;

Messages messages_in(std::string_view bytes) {
    const auto take_field = [&] {
        const std::string field(bytes.substr(0, bytes.find(field_end)));
        bytes.remove_prefix(field.size() + 1);
        return field;
    };
    Messages messages;
    while (!bytes.empty())
        messages.push_back({.role = take_field(), .content = take_field(), .is_only_given = !take_field().empty()});
    return messages;
}

}  // namespace

size_t validation_bytes(size_t text_bytes, size_t most) {
    return std::min(text_bytes - text_bytes * 9 / 10, most);
}

Corpus::Corpus(const std::filesystem::path& parent)
    : folder_(parent),
      text_(folder_.path() / "text", read_and_write),
      index_(folder_.path() / "index", read_and_write),
      hash_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
    XXH3_64bits_reset(hash_.get());
}

void Corpus::add(const Document& document) {
    const auto write = [this](std::string_view bytes) {
        text_ << bytes;
        XXH3_64bits_update(hash_.get(), bytes.data(), bytes.size());
        next_.size += bytes.size();
    };
    write(document.text);
    for (const Message& message : document.messages)
        write(message.role + field_end + message.content + field_end + (message.is_only_given ? "0" : "") + field_end);
    check_files();
    if (document.goes_on) return;
    next_.hash = XXH3_64bits_digest(hash_.get());
    next_.is_conversation = document.messages.empty() ? 0 : 1;
    index_.write(reinterpret_cast<const char*>(&next_), sizeof(Entry));
    ++documents_;
    conversations_ += next_.is_conversation;
    next_ = {.offset = next_.offset + next_.size};
    XXH3_64bits_reset(hash_.get());
}

void Corpus::hold_out(std::uint64_t seed, size_t most_bytes) {
    if (conversations_ > 0 && conversations_ < documents_) most_bytes /= 2;
    hold_out_end(most_bytes);
    hold_out_conversations(seed, most_bytes);
}

size_t Corpus::hold_out_from(size_t first) {
    for_entries(first, documents_, [this](const Entry& entry) {
        validation_.push_back(entry);
        held_bytes_[entry.hash] = entry.size;
    });
    documents_ = first;
    size_t remaining = 0;
    for_training([&](const Entry& /*entry*/) { ++remaining; });
    if (remaining > 0) return documents_ - remaining;
    held_bytes_.clear();  // The user tests on the very text that is learned, which is no accident.
    return 0;
}

void Corpus::hold_out_conversations(std::uint64_t seed, size_t most_bytes) {
    constexpr size_t fewest = 10, most = 2000;
    std::map<std::uint64_t, Entry> drawn;
    for_entries(0, documents_, [&](const Entry& entry) {
        if (entry.is_conversation != 0)
            drawn.try_emplace(XXH3_64bits_withSeed(&entry.hash, sizeof(entry.hash), seed), entry);
        if (drawn.size() > most) drawn.erase(std::prev(drawn.end()));
    });
    if (drawn.size() < fewest) return;
    std::vector<Entry> candidates;
    for (const auto& [lot, entry] : drawn) candidates.push_back(entry);
    const auto copies = count_copies(candidates);
    size_t held = 0, bytes = 0;
    for (const Entry& entry : candidates) {
        if (held + copies.at(entry.hash) > conversations_ / 10 || bytes >= most_bytes) continue;
        held += copies.at(entry.hash);
        bytes += entry.size;
        validation_.push_back(entry);
        held_bytes_[entry.hash] = entry.size;
    }
}

void Corpus::hold_out_end(size_t most_bytes) {
    size_t text_bytes = 0;
    std::vector<Entry> last;
    for_entries(0, documents_, [&](const Entry& entry) {
        if (entry.is_conversation != 0) return;
        text_bytes += entry.size;
        if (last.size() == 2 * most_bytes) last.erase(last.begin(), last.begin() + std::ssize(last) / 2);
        last.push_back(entry);
    });
    const auto copies = count_copies(last);
    size_t wanted = validation_bytes(text_bytes, most_bytes);
    for (const Entry& entry : std::views::reverse(last)) {
        if (wanted == 0) break;
        if (held_bytes_.contains(entry.hash)) continue;
        const size_t count = copies.at(entry.hash);
        const size_t size = std::min<size_t>((wanted + count - 1) / count, entry.size);
        const size_t margin = std::min<size_t>(entry.size - size, 3);  // In which the character there starts.
        const size_t held =
            size + margin - character_start(read(entry.offset + entry.size - size - margin, margin + 1), margin);
        wanted -= std::min(wanted, size * count);
        validation_.push_back({.offset = entry.offset + entry.size - held, .size = held});
        held_bytes_[entry.hash] = held;
    }
    std::ranges::reverse(validation_);
}

std::unordered_map<std::uint64_t, size_t> Corpus::count_copies(const std::vector<Entry>& wanted) {
    std::unordered_map<std::uint64_t, size_t> copies;
    for (const Entry& entry : wanted) copies[entry.hash] = 0;
    for_entries(0, documents_, [&](const Entry& entry) {
        if (const auto found = copies.find(entry.hash); found != copies.end()) ++found->second;
    });
    return copies;
}

void Corpus::read_training(const TakeDocument& take) {
    for_training([&](const Entry& entry) { read_document(entry, take); });
}

void Corpus::read_validation(const TakeDocument& take) {
    for (const Entry& entry : validation_) read_document(entry, take);
}

std::vector<std::string> Corpus::excerpts(size_t enough_bytes) {
    constexpr size_t stretch = 1 << 16;
    const size_t every = next_.offset / enough_bytes + 1;
    std::vector<std::string> excerpts;
    size_t index = 0;
    for_training([&](const Entry& entry) {
        for (size_t start = 0; start < entry.size; start += stretch) {
            if (index++ % every != 0) continue;
            std::string text = read(entry.offset + start, std::min<size_t>(stretch, entry.size - start));
            std::ranges::replace(text, field_end, '\n');
            text.resize(complete_length(text));
            excerpts.emplace_back(std::ranges::find_if(text, [](char byte) { return (byte & 0xc0) != 0x80; }),
                                  text.end());
        }
    });
    return excerpts;
}

void Corpus::for_entries(size_t first, size_t end, const std::function<void(const Entry&)>& visit) {
    index_.seekg(static_cast<std::streamoff>(first * sizeof(Entry)));
    for (Entry entry; first < end; ++first) {
        index_.read(reinterpret_cast<char*>(&entry), sizeof(Entry));
        check_files();
        visit(entry);
    }
}

void Corpus::for_training(const std::function<void(const Entry&)>& visit) {
    for_entries(0, documents_, [&](Entry entry) {
        if (const auto held = held_bytes_.find(entry.hash); held != held_bytes_.end())
            entry.size -= std::min<size_t>(held->second, entry.size);
        if (entry.size > 0) visit(entry);
    });
}

std::string Corpus::read(size_t offset, size_t size) {
    if (std::exchange(read_to_, offset + size) != offset) text_.seekg(static_cast<std::streamoff>(offset));
    std::string bytes(size, '\0');
    text_.read(bytes.data(), static_cast<std::streamsize>(size));
    check_files();
    return bytes;
}

void Corpus::read_document(const Entry& entry, const TakeDocument& take) {
    if (entry.is_conversation != 0) {
        take({.messages = messages_in(read(entry.offset, entry.size))});
        return;
    }
    constexpr size_t piece = 1 << 20, margin = 1 << 16;
    for (size_t done = 0; done < entry.size;) {
        Document document{.text = read(entry.offset + done, std::min<size_t>(piece + margin, entry.size - done))};
        std::string& text = document.text;
        document.goes_on = done + text.size() < entry.size;
        if (document.goes_on) {
            text.resize(complete_length(text));
            const size_t boundary = piece_boundary_after(text, piece);
            text.resize(std::min(boundary < text.size() ? boundary : text.find(' ', piece), text.size()));
        }
        done += text.size();
        take(document);
    }
}

void Corpus::check_files() const {
    if (!text_ || !index_) fail("cannot keep the text in {}; is the disk full?", folder_.path().parent_path().string());
}

}  // namespace parrotlet
