// Turns the bytes of tokens into text that is safe to show: whole characters, and no part of a stop string.
#pragma once

#include <string>
#include <vector>

namespace parrotlet {

class TextStream {
public:
    explicit TextStream(std::vector<std::string> stop_strings);

    /// Returns the text that these bytes release.
    std::string add(std::string_view bytes);
    /// Returns what was still held back, without a character that the end cut short.
    std::string finish();

    [[nodiscard]] bool stopped() const { return stopped_; }

private:
    std::string release(size_t length);

    std::vector<std::string> stop_strings_;
    std::string held_;
    bool stopped_ = false;
};

}  // namespace parrotlet
