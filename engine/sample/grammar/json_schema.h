// Turns a JSON Schema into a grammar. Every text of the grammar is valid, but not every valid text is in it: properties
// come in the schema's order, and white space and numbers are kept short, so that a weak model still finishes.
#pragma once

#include <string>

namespace parrotlet {

/// Throws, with a JSON pointer to it, on a keyword that the grammar could not enforce.
std::string gbnf_for_schema(std::string_view schema);

}  // namespace parrotlet
