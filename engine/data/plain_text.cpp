#include "engine/data/readers.h"
#include "engine/text/tokenizer.h"
#include "engine/text/utf8.h"

namespace parrotlet {

void read_plain_text(const Input& input, Collector& collector) {
    constexpr std::string_view separator = Tokenizer::control_names.front();
    TextReader stream(input, collector.source.encoding);
    std::string text = "\n";  // It always starts with the byte before what is still to be passed on.
    for (bool is_last = false; !is_last;) {
        text += stream.take();
        is_last = stream.peek().empty();
        size_t start = 1;
        for (size_t at = text.find(separator, 1); at != std::string::npos; at = text.find(separator, at + 1)) {
            const size_t end = std::min(text.find_first_not_of(" \t", at + separator.size()), text.size());
            if (text[at - 1] != '\n' || (end < text.size() ? text[end] != '\n' : !is_last)) continue;
            collector.add({.text = text.substr(start, at - start)});
            start = std::min(end + 1, text.size());
        }
        if (is_last) {
            collector.add({.text = text.substr(start)});
        } else if (constexpr size_t longest_piece = 1 << 20; text.size() - start > longest_piece) {
            // The end may be the start of a separator.
            const size_t end = character_start(text, text.size() - 4 * separator.size());
            collector.add({.text = text.substr(start, end - start), .goes_on = true});
            start = end;
        }
        text.erase(0, start - 1);
    }
}

}  // namespace parrotlet
