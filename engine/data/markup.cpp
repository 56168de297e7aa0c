// The text that a reader would see in a web page, a Word document or an e-book, through libxml2.
#include <libxml/HTMLparser.h>
#include <libxml/uri.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <map>
#include <regex>
#include <set>

#include "engine/data/readers.h"
#include "engine/formats/zip.h"

namespace parrotlet {
namespace {

using Tree = std::unique_ptr<xmlDoc, void (*)(xmlDoc*)>;
using Words = std::initializer_list<std::string_view>;

constexpr size_t largest_markup = 128 << 20;
constexpr int quietly_and_offline = XML_PARSE_NOERROR | XML_PARSE_NOWARNING | XML_PARSE_NONET;

std::string_view view_of(const xmlChar* text) {
    return text != nullptr ? reinterpret_cast<const char*>(text) : "";
}

bool is_one_of(const xmlNode& node, Words names) {
    return node.type == XML_ELEMENT_NODE && std::ranges::count(names, view_of(node.name)) > 0;
}

std::string attribute(const xmlNode& node, const char* name) {
    const std::unique_ptr<xmlChar, void (*)(void*)> value(xmlGetProp(&node, reinterpret_cast<const xmlChar*>(name)),
                                                          xmlFree);
    return std::string(view_of(value.get()));
}

/// In the order of the text. `enter` says whether to look inside, and `leave` follows whatever was entered.
void walk(
    const Tree& tree, const std::function<bool(const xmlNode&)>& enter,
    const std::function<void(const xmlNode&)>& leave = [](const xmlNode&) {}) {
    const xmlNode* const root = xmlDocGetRootElement(tree.get());
    if (root == nullptr) return;
    for (const xmlNode* node = root; node != nullptr; node = node->next) {
        bool is_entered = enter(*node);
        while (is_entered && node->type == XML_ELEMENT_NODE && node->children != nullptr)
            is_entered = enter(*(node = node->children));
        if (is_entered) leave(*node);
        while (node->next == nullptr && node->parent != root->parent) leave(*(node = node->parent));
    }
}

void for_elements(const Tree& tree, std::string_view name, const std::function<void(const xmlNode&)>& visit) {
    walk(tree, [&](const xmlNode& node) {
        if (is_one_of(node, {name})) visit(node);
        return true;
    });
}

/// The path in its archive of what a link in `folder` points to.
std::string linked_path(const std::string& link, const std::filesystem::path& folder = {}) {
    const std::unique_ptr<char, void (*)(void*)> plain(xmlURIUnescapeString(link.c_str(), 0, nullptr), xmlFree);
    return (folder / plain.get()).lexically_normal().relative_path();
}

Tree xml_in(const Zip& zip, const std::string& path, const Input& archive) {
    const Zip::Entry* entry = zip.find(path);
    const std::string bytes = entry != nullptr ? zip.open(*entry).whole(largest_markup) : "";
    Tree tree(xmlReadMemory(bytes.data(), static_cast<int>(bytes.size()), nullptr, nullptr, quietly_and_offline),
              xmlFreeDoc);
    if (!tree) throw Unreadable(archive.name, "its " + path + " is missing or damaged; save it again");
    return tree;
}

/// Lays out a page as a browser would: white space collapses, and blocks stand on lines of their own.
class PageText {
public:
    explicit PageText(const Tree& tree) {
        walk(tree, [this](const xmlNode& node) { return enter(node); }, [this](const xmlNode& node) { leave(node); });
        if (!text.empty() && !text.ends_with('\n')) text += '\n';
    }

    std::string text;

private:
    bool enter(const xmlNode& node) {
        if (node.type == XML_TEXT_NODE || node.type == XML_CDATA_SECTION_NODE) write(view_of(node.content));
        if (is_one_of(node, {"script", "style", "title", "template", "svg", "noscript"})) return false;
        if (is_one_of(node, {"pre"})) ++preformatted_;
        if (is_one_of(node, {"br"})) ++line_ends_;
        if (is_one_of(node, {"td", "th"})) gap_ = '\t';
        end_lines_for(node);
        return true;
    }

    void leave(const xmlNode& node) {
        if (is_one_of(node, {"pre"})) --preformatted_;
        end_lines_for(node);
    }

    void end_lines_for(const xmlNode& node) {
        if (is_one_of(node, {"p", "h1", "h2", "h3", "h4", "h5", "h6", "pre", "blockquote", "table", "ul", "ol", "dl",
                             "hr", "figure", "section", "article"}))
            line_ends_ = 2;
        if (is_one_of(node, {"div",    "li",     "tr",      "dt",     "dd",       "caption", "figcaption",
                             "header", "footer", "nav",     "aside",  "main",     "address", "summary",
                             "option", "center", "details", "dialog", "fieldset", "form",    "legend"}))
            line_ends_ = std::max<size_t>(line_ends_, 1);
    }

    void write(std::string_view words) {
        for (const char byte : words) {
            if (preformatted_ == 0 && is_blank({&byte, 1})) {
                if (gap_ == '\0') gap_ = ' ';
                continue;
            }
            if (!text.empty() && line_ends_ > 0)
                text.append(std::min<size_t>(line_ends_, 2) - (text.ends_with('\n') ? 1 : 0), '\n');
            if (!text.empty() && line_ends_ == 0 && gap_ != '\0') text += gap_;
            text += byte;
            line_ends_ = 0;
            gap_ = '\0';
        }
    }

    size_t preformatted_ = 0;
    size_t line_ends_ = 0;  ///< Owed before the next word, like the gap.
    char gap_ = '\0';
};

/// In HTML, &#128; to &#159; are those bytes of windows-1252, such as its quotation marks. libxml2 makes them controls.
std::string with_windows_characters(std::string_view text) {
    std::string mended;
    for (size_t at = 0; at < text.size(); ++at) {
        if (text[at] == '\xc2' && at + 1 < text.size() && static_cast<unsigned char>(text[at + 1]) < 0xa0) {
            icu::UnicodeString(&text[++at], 1, "windows-1252").toUTF8String(mended);
        } else {
            mended += text[at];
        }
    }
    return mended;
}

/// Empty if the page names none, or one that a browser ignores: an unknown one, or UTF-16 named in single bytes.
std::string declared_encoding(const std::string& page) {
    static const std::regex declaration(
        R"(<(?:meta[^>]{0,200}charset|\?xml[^>]{0,50}encoding)\s{0,9}=\s{0,9}["']?([\w-]{1,40}))", std::regex::icase);
    static const std::regex latin("iso-?8859-1|latin-?1", std::regex::icase);  // Which the HTML standard redefines.
    static const std::regex comment(R"(<!--[\s\S]*?(-->|$))");
    const std::string start = std::regex_replace(page.substr(0, 2048), comment, "");
    for (std::sregex_iterator found(start.begin(), start.end(), declaration); found != std::sregex_iterator();
         ++found) {
        if (std::regex_match(found->str(1), latin)) return "windows-1252";
        if (is_encoding_of_bytes(found->str(1))) return found->str(1);
    }
    return {};
}

std::string text_of_page(const Input& input, const std::string& encoding) {
    const std::string bytes = input.whole(largest_markup);
    const std::string markup =
        TextReader(Input::of_memory(input.name, bytes), encoding.empty() ? declared_encoding(bytes) : encoding)
            .take_all();
    const Tree tree(htmlReadMemory(markup.data(), static_cast<int>(markup.size()), nullptr, "UTF-8",
                                   quietly_and_offline | HTML_PARSE_RECOVER | HTML_PARSE_IGNORE_ENC | XML_PARSE_HUGE),
                    xmlFreeDoc);
    return with_windows_characters(PageText(tree).text);
}

void add_paragraphs(const Tree& tree, std::string& text) {
    const auto enter = [&](const xmlNode& node) {
        if (node.type == XML_TEXT_NODE && is_one_of(*node.parent, {"t"})) text += view_of(node.content);
        if (is_one_of(node, {"tab"})) text += '\t';
        if (is_one_of(node, {"br", "cr"})) text += '\n';
        if (is_one_of(node, {"noBreakHyphen"})) text += '-';
        // Tab stops, tracked changes that are gone, second copies for old programs, and the rules above footnotes.
        return !is_one_of(node, {"pPr", "del", "moveFrom", "Fallback"}) &&
               (!is_one_of(node, {"footnote", "endnote"}) || attribute(node, "type").empty());
    };
    walk(tree, enter, [&](const xmlNode& node) { text += is_one_of(node, {"p"}) ? "\n" : ""; });
}

/// Not always the usual one: Word in a browser calls it document2.xml.
std::string main_part_of(const Zip& zip, const Input& input) {
    const std::string relationships = "_rels/.rels";
    std::string path = "word/document.xml";
    if (zip.find(relationships) == nullptr) return path;
    for_elements(xml_in(zip, relationships, input), "Relationship", [&](const xmlNode& node) {
        if (attribute(node, "Type").ends_with("/officeDocument")) path = linked_path(attribute(node, "Target"));
    });
    return path;
}

/// The paths of a book's pages, in the order in which they are read.
std::vector<std::string> spine_of(const Zip& book, const Input& input) {
    std::filesystem::path path;
    for_elements(xml_in(book, "META-INF/container.xml", input), "rootfile", [&](const xmlNode& node) {
        if (path.empty()) path = attribute(node, "full-path");
    });
    const Tree package = xml_in(book, path, input);
    std::map<std::string, std::string> links;
    for_elements(package, "item", [&](const xmlNode& node) { links[attribute(node, "id")] = attribute(node, "href"); });
    std::vector<std::string> pages;
    for_elements(package, "itemref", [&](const xmlNode& node) {
        pages.push_back(linked_path(links[attribute(node, "idref")], path.parent_path()));
    });
    return pages;
}

/// A book that anyone may read can still list its fonts here.
std::set<std::string> encrypted_in(const Zip& book, const Input& input) {
    const std::string list = "META-INF/encryption.xml";
    std::set<std::string> paths;
    if (const Zip::Entry* entry = book.find(list); entry == nullptr || entry->size == 0) return paths;
    for_elements(xml_in(book, list, input), "CipherReference",
                 [&](const xmlNode& node) { paths.insert(linked_path(attribute(node, "URI"))); });
    return paths;
}

}  // namespace

void read_html(const Input& input, Collector& collector) {
    collector.add({.text = text_of_page(input, collector.source.encoding)});
}

void read_docx(const Input& input, Collector& collector) {
    const Zip zip(input.name, input.whole(largest_packed_document));
    zip.check_expansion();
    Document document;
    add_paragraphs(xml_in(zip, main_part_of(zip, input), input), document.text);
    for (const char* notes : {"word/footnotes.xml", "word/endnotes.xml"}) {
        if (zip.find(notes) != nullptr) add_paragraphs(xml_in(zip, notes, input), document.text);
    }
    collector.add(document);
}

void read_epub(const Input& input, Collector& collector) {
    const Zip book(input.name, input.whole(largest_packed_document));
    book.check_expansion();
    const std::set<std::string> encrypted = encrypted_in(book, input);
    Document document;
    std::set<std::string> seen;
    for (const std::string& path : spine_of(book, input)) {
        if (encrypted.contains(path)) throw Unreadable(input.name, "it is locked (DRM); use a copy that is not");
        if (!seen.insert(path).second) continue;
        try {
            const Zip::Entry* page = book.find(path);
            if (page == nullptr) throw Unreadable(input.name + '/' + path, "the book lists it, but lacks it");
            const std::string text = text_of_page(book.open(*page), {});
            if (!text.empty() && !document.text.empty()) document.text += '\n';
            document.text += text;
        } catch (const Unreadable& error) {
            collector.leave_out(error.place, error.reason);
        }
    }
    collector.add(document);
}

}  // namespace parrotlet
