// The reader of each format. It hands documents and left-out rows to the collector, and throws Unreadable for a file.
#pragma once

#include "engine/data/collector.h"
#include "engine/text/text_file.h"

namespace parrotlet {

// plain_text.cpp
/// A file is a document, and a line that holds only `<|endoftext|>` starts another.
void read_plain_text(const Input& input, Collector& collector);

// tables.cpp
void read_table(const Input& input, Collector& collector);

// json_records.cpp
/// JSON or JSON Lines, whichever it is.
void read_json_records(const Input& input, Collector& collector);

// markup.cpp
void read_html(const Input& input, Collector& collector);
void read_docx(const Input& input, Collector& collector);
void read_epub(const Input& input, Collector& collector);

// pdf.cpp
void read_pdf(const Input& input, Collector& collector);

/// Of a file that has to be in memory whole.
constexpr size_t largest_packed_document = 1 << 30;

}  // namespace parrotlet
