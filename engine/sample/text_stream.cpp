#include "engine/sample/text_stream.h"

#include <algorithm>

#include "engine/text/utf8.h"

namespace parrotlet {

TextStream::TextStream(std::vector<std::string> stop_strings) : stop_strings_(std::move(stop_strings)) {
    std::erase(stop_strings_, "");
}

std::string TextStream::add(std::string_view bytes) {
    held_ += bytes;
    size_t safe = complete_length(held_);
    size_t first_stop = std::string::npos;
    for (const std::string& stop : stop_strings_) {
        first_stop = std::min(first_stop, held_.find(stop));
        for (size_t at = 0; at < safe; ++at) {
            if (stop.starts_with(std::string_view(held_).substr(at))) safe = at;
        }
    }
    stopped_ = first_stop != std::string::npos;
    if (!stopped_) return release(safe);
    held_.resize(first_stop);
    return finish();
}

std::string TextStream::finish() {
    return release(complete_length(held_));
}

std::string TextStream::release(size_t length) {
    std::string text = repair_utf8(std::string_view(held_).substr(0, length));
    held_.erase(0, length);
    return text;
}

}  // namespace parrotlet
