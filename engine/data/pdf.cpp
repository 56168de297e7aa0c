// The text of a PDF in reading order, through Poppler.
#include <fmt/core.h>
#include <poppler-document.h>
#include <poppler-page.h>

#include <mutex>

#include "engine/data/readers.h"
#include "engine/text/utf8.h"

namespace parrotlet {

void read_pdf(const Input& input, Collector& collector) {
    static std::once_flag silenced;
    std::call_once(silenced, [] { poppler::set_debug_error_function([](const std::string&, void*) {}, nullptr); });
    const std::string bytes = input.whole(largest_packed_document);
    const std::unique_ptr<poppler::document> pdf(
        poppler::document::load_from_raw_data(bytes.data(), static_cast<int>(bytes.size())));
    if (!pdf) throw Unreadable(input.name, "it is not a PDF, or is damaged; save it again");
    if (pdf->is_locked()) throw Unreadable(input.name, "it is locked with a password; save a copy without one");

    std::vector<int> without_text;
    for (int index = 0; index < pdf->pages(); ++index) {
        const std::unique_ptr<poppler::page> page(pdf->create_page(index));
        const poppler::byte_array found =
            page ? page->text({}, poppler::page::non_raw_non_physical_layout).to_utf8() : poppler::byte_array();
        const std::string text(trimmed(repair_utf8({found.data(), found.size()})));
        if (text.empty()) {
            without_text.push_back(index + 1);
        } else {
            const bool is_first = std::cmp_equal(without_text.size(), index);
            collector.add({.text = (is_first ? "" : "\n") + text + '\n', .goes_on = true});
        }
    }
    collector.break_off();
    const std::string reason = "it has no text; if it is a scan, run it through text recognition (OCR) first";
    if (std::cmp_equal(without_text.size(), pdf->pages())) throw Unreadable(input.name, reason);
    for (const int page : without_text) collector.leave_out(fmt::format("{}, page {}", input.name, page), reason);
}

}  // namespace parrotlet
