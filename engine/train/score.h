// How well a model predicts a text.
#pragma once

namespace parrotlet {

struct Score {
    double loss = 0;           ///< In nats a token.
    double bits_per_byte = 0;  ///< Comparable between tokenizers.
};

}  // namespace parrotlet
