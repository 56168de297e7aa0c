// Public texts to learn from, which are downloaded on request.
#pragma once

#include <array>
#include <filesystem>
#include <stop_token>

#include "engine/progress.h"

namespace parrotlet {

struct PublicCorpus {
    std::string_view name;
    std::string_view title;
    size_t bytes;  ///< Roughly.
    std::string_view source;
    std::string_view licence;
    std::string_view address;  ///< A URL, or a path on the hub.
    std::string_view sha256;   ///< Where the hub does not give it.
};

inline constexpr std::array public_corpora{
    PublicCorpus{"tiny-shakespeare", "Tiny Shakespeare", 1'115'394, "github.com/karpathy/char-rnn", "public domain",
                 "https://raw.githubusercontent.com/karpathy/char-rnn/master/data/tinyshakespeare/input.txt",
                 "86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed"},
    PublicCorpus{"tinystories-small", "TinyStories (its validation part)", 22'500'000,
                 "huggingface.co/datasets/roneneldan/TinyStories", "CDLA-Sharing 1.0",
                 "/datasets/roneneldan/TinyStories/resolve/main/TinyStoriesV2-GPT4-valid.txt", ""},
    PublicCorpus{"tinystories", "TinyStories", 2'230'000'000, "huggingface.co/datasets/roneneldan/TinyStories",
                 "CDLA-Sharing 1.0", "/datasets/roneneldan/TinyStories/resolve/main/TinyStoriesV2-GPT4-train.txt", ""},
};

/// Leaves it as NAME.txt in `folder`, unless it is there already, and returns that.
/// It comes from PARROTLET_CORPUS_MIRROR/NAME.txt if that variable is set.
std::filesystem::path fetch_corpus(const std::string& name, const std::filesystem::path& folder,
                                   SharedProgress& progress, const std::stop_token& stop);

}  // namespace parrotlet
