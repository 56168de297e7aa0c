// Takes what the readers of the formats find, passes the documents on, and keeps the survey.
#pragma once

#include <stop_token>

#include "engine/data/source.h"

namespace parrotlet {

/// The most text that one run takes.
constexpr size_t most_text_bytes = size_t{8} << 30U;

class Collector {
public:
    Collector(const TextSource& source, Survey& survey, TakeDocument take, std::stop_token stop)
        : source(source), survey_(survey), take_(std::move(take)), stop_(std::move(stop)) {}

    /// Ignores a blank text.
    void add(const Document& document);
    /// Ends a text whose last piece will not come.
    void break_off();
    void leave_out(const std::string& place, const std::string& reason);
    void note(Table table);

    const TextSource& source;

private:
    void keep_beginning(const Document& document);

    Survey& survey_;
    TakeDocument take_;
    std::stop_token stop_;
    bool is_within_text_ = false;
};

}  // namespace parrotlet
