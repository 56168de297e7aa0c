#include "engine/data/collector.h"

#include <algorithm>

#include "engine/error.h"
#include "engine/text/text_file.h"
#include "engine/text/utf8.h"

namespace parrotlet {

void Collector::add(const Document& document) {
    throw_if_cancelled(stop_);
    if (!is_within_text_ && document.messages.empty() && is_blank(document.text)) return;
    if (!std::exchange(is_within_text_, document.goes_on)) {
        keep_beginning(document);
        ++survey_.documents;
        if (!document.messages.empty()) ++survey_.conversations;
    }
    survey_.bytes += document.bytes();
    if (survey_.bytes > most_text_bytes) fail("the text is larger than the limit of {} GiB", most_text_bytes >> 30U);
    if (take_) take_(document);
}

void Collector::break_off() {
    if (is_within_text_) add({});
}

void Collector::leave_out(const std::string& place, const std::string& reason) {
    constexpr size_t most_named = 100'000;
    throw_if_cancelled(stop_);
    if (++survey_.omitted <= most_named) survey_.omissions.push_back({repair_utf8(place), repair_utf8(reason)});
}

void Collector::note(Table table) {
    constexpr size_t most_named = 50;
    table.file = repair_utf8(table.file);
    if (survey_.tables.size() < most_named && std::ranges::count(survey_.tables, table.names, &Table::names) == 0)
        survey_.tables.push_back(std::move(table));
}

void Collector::keep_beginning(const Document& document) {
    constexpr size_t enough_bytes = 1 << 18;
    constexpr size_t enough_documents = 2000;
    if (survey_.bytes >= enough_bytes || survey_.documents >= enough_documents) return;
    const size_t end = character_start(document.text, enough_bytes - survey_.bytes + 4);
    survey_.beginning.push_back({.text = document.text.substr(0, end), .messages = document.messages});
}

}  // namespace parrotlet
