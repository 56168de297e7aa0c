#include "app/window/inspect/layer_views.h"

#include "app/window/strings.h"
#include "app/window/theme.h"
#include "engine/real.h"

namespace parrotlet::window {
namespace {

struct Views {
    Q_DECLARE_TR_FUNCTIONS(Views)
};

QStringList tokens_of(const Inspection& inspection) {
    QStringList tokens;
    for (const std::string& text : inspection.texts) tokens << token_text(text);
    return tokens;
}

QString per_cent(double share) {
    return Views::tr("%1%").arg(decimal(100 * share, share < 0.1 ? 1 : 0));
}

GridContents by_layer_and_token(const Inspected& inspection,
                                const std::function<Cell(const Inspection::Layer&, size_t)>& cell) {
    GridContents contents{.columns = tokens_of(*inspection), .cell = [=](size_t row, size_t token) {
                              return cell(inspection->layers[inspection->layers.size() - 1 - row], token);
                          }};
    for (size_t layer = inspection->layers.size(); layer > 0; --layer)
        contents.rows << Views::tr("Layer %1").arg(layer);
    return contents;
}

}  // namespace

QString token_text(const std::string& token) {
    const QString spaced = to_qt(token).replace(' ', u'·').replace('\n', u'↵').replace('\t', u'→');
    QString text;
    for (const QChar character : spaced) {
        const bool is_control = character.category() == QChar::Other_Control;
        text += is_control ? QString::asprintf("\\x%02X", character.unicode()) : QString(character);
    }
    return text;
}

GridContents attention_of(const Inspected& inspection, size_t layer, std::optional<size_t> head) {
    const std::vector<std::vector<float>>& heads = inspection->layers.at(layer).attention;
    std::vector<float> weights = heads.at(head.value_or(0));
    for (size_t other = 1; !head && other < heads.size(); ++other)
        std::ranges::transform(weights, heads[other], weights.begin(), std::plus());
    const QStringList tokens = tokens_of(*inspection);
    return {.rows = tokens,
            .columns = tokens,
            .cell = [=, divisor = head ? 1 : real(heads.size())](size_t query, size_t key) {
                if (key > query) return Cell();
                const double weight = weights[query * tokens.size() + key] / divisor;
                // The square root keeps small weights visible.
                return Cell{.help = Views::tr("“%1” gives %2 of its attention to “%3”")
                                        .arg(tokens.value(query), per_cent(weight), tokens.value(key)),
                            .colour = colours().of_series(0),
                            .strength = std::min(0.04 + std::sqrt(weight), 1.0)};
            }};
}

GridContents predictions_of(const Inspected& inspection) {
    return by_layer_and_token(inspection, [inspection](const Inspection::Layer& layer, size_t token) {
        const Inspection::Guess& guess = layer.guesses[token];
        const bool is_known = token + 1 < inspection->ids.size();
        const bool is_right = is_known && inspection->ids[token + 1] == guess.token;
        QString help = Views::tr("It gives %1 to “%2”.").arg(per_cent(guess.chance), token_text(guess.text));
        if (is_known && !is_right)
            help += ' ' + Views::tr("What does come next, “%1”, gets %2.")
                              .arg(token_text(inspection->texts[token + 1]), per_cent(guess.chance_of_next));
        return Cell{.text = (is_right ? "✓ " : "") + token_text(guess.text),
                    .help = help,
                    .colour = colours().of_series(is_right ? 2 : 0),
                    .strength = 0.04 + 0.5 * guess.chance};
    });
}

GridContents experts_of(const Inspected& inspection) {
    return by_layer_and_token(
        inspection, [tokens = inspection->ids.size()](const Inspection::Layer& layer, size_t token) {
            const size_t active = layer.experts.size() / tokens;
            if (active == 0) return Cell();
            QStringList numbers, shares;
            for (size_t at = token * active; at < (token + 1) * active; ++at) {
                numbers << QString::number(layer.experts[at] + 1);
                shares << Views::tr("expert %1 has %2").arg(numbers.back(), per_cent(layer.shares[at]));
            }
            return Cell{.text = numbers.join(" + "),
                        .help = shares.join(", "),
                        .colour = colours().of_series(static_cast<size_t>(layer.experts[token * active])),
                        .strength = 0.4};
        });
}

}  // namespace parrotlet::window
