// What a model reads before it writes.
#pragma once

#include "engine/text/token.h"

namespace parrotlet {

struct Prompt {
    Tokens tokens;
    Tokens further_ends;  ///< Beside the model's own.
    bool has_gap = false;
    size_t forgotten = 0;       ///< The earliest exchanges of a conversation, which no longer fit.
    bool cuts_message = false;  ///< Its start is left out too.
};

}  // namespace parrotlet
