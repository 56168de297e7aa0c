#include "engine/text/infill.h"

#include <algorithm>

#include "engine/error.h"
#include "engine/text/utf8.h"

namespace parrotlet {
namespace {

using Names = std::array<std::string_view, 3>;
constexpr std::array spellings{
    Names{"<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"}, Names{"<fim_prefix>", "<fim_suffix>", "<fim_middle>"},
    Names{"<fim-prefix>", "<fim-suffix>", "<fim-middle>"}, Names{"<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"}};

}  // namespace

std::optional<GapTokens> GapTokens::of(const Tokenizer& tokenizer) {
    for (const Names& names : spellings) {
        const auto prefix = tokenizer.control(names[0]), suffix = tokenizer.control(names[1]),
                   middle = tokenizer.control(names[2]);
        if (prefix && suffix && middle) return GapTokens{.prefix = *prefix, .suffix = *suffix, .middle = *middle};
    }
    return {};
}

Tokenizer with_gap_tokens(const Tokenizer& tokenizer) {
    Vocabulary vocabulary = tokenizer.vocabulary();
    for (const std::string_view name : spellings.front())
        vocabulary.entries.push_back({.text = std::string(name), .kind = Vocabulary::Kind::control});
    return Tokenizer(std::move(vocabulary));
}

Tokens frame_gap(GapTokens gap, GapOrder order, TokenSpan prefix, TokenSpan suffix) {
    Tokens tokens;
    const auto add = [&](Token marker, TokenSpan part) {
        tokens.push_back(marker);
        std::ranges::copy(part, std::back_inserter(tokens));
    };
    add(gap.prefix, order == GapOrder::prefix_first ? prefix : TokenSpan());
    add(gap.suffix, suffix);
    add(gap.middle, order == GapOrder::suffix_first ? prefix : TokenSpan());
    return tokens;
}

Prompt infill_prompt(const Tokenizer& tokenizer, const std::string& before, const std::string& after,
                     size_t most_tokens, GapOrder order) {
    const std::optional<GapTokens> gap = GapTokens::of(tokenizer);
    if (!gap) fail("this model has no tokens for filling a gap; a run learns that if it is trained with --infill");
    const Tokens prefix = tokenizer.encode(repair_utf8(before));
    Tokens suffix = tokenizer.encode(repair_utf8(after));
    const size_t room = most_tokens - std::min<size_t>(most_tokens, 4);
    suffix.resize(std::min(suffix.size(), room - std::min(prefix.size(), room * 2 / 3)));

    Prompt prompt{.has_gap = true};
    if (tokenizer.vocabulary().adds_beginning) prompt.tokens = tokenizer.encode_prompt("");
    const TokenSpan nearest = TokenSpan(prefix).last(std::min(prefix.size(), room - suffix.size()));
    std::ranges::copy(frame_gap(*gap, order, nearest, suffix), std::back_inserter(prompt.tokens));
    prompt.further_ends = {gap->prefix, gap->suffix, gap->middle};
    for (const std::string_view name :
         {"<|endoftext|>", "<|fim_pad|>", "<|file_sep|>", "<|repo_name|>", "<fim_pad>", "<file_sep>"}) {
        if (const std::optional<Token> end = tokenizer.control(name)) prompt.further_ends.push_back(*end);
    }
    return prompt;
}

}  // namespace parrotlet
