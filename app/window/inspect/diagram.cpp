#include "app/window/inspect/diagram.h"

#include <QProgressBar>

#include "app/window/strings.h"
#include "app/window/widgets/parts.h"
#include "engine/model/parameters.h"
#include "engine/real.h"

namespace parrotlet::window {
namespace {

class Diagram {
    Q_DECLARE_TR_FUNCTIONS(Diagram)

public:
    explicit Diagram(const ModelConfig& config) : c_(config), layout_(config) {}

    [[nodiscard]] QLayout* draw() const {
        auto* layers = new QFrame;
        layers->setProperty("look", "drop");
        layers->setLayout(
            column({{label(tr("%1 × THIS LAYER").arg(c_.layers), Look::caption)},
                    {part(tr("Attention"), attention(), {"attention_", "qkv", "query_norm", "key_norm", "sinks"})},
                    {arrow()},
                    {part(c_.has_experts() ? tr("Experts") : tr("Feed-forward"), feed_forward(), {"mlp_", "router"})}},
                   2));
        layers->layout()->setContentsMargins(12, 8, 12, 12);
        return column({{part(tr("Embedding"), embedding(), {"embedding", "positions"})},
                       {arrow()},
                       {layers},
                       {arrow()},
                       {part(tr("Prediction"), prediction(), {"final_norm", "head"})},
                       spring},
                      2);
    }

private:
    [[nodiscard]] QString embedding() const {
        return tr("Turns each of %1 possible tokens into %2 numbers.")
                   .arg(whole_number(c_.vocabulary), whole_number(c_.width)) +
               (c_.has_rope() ? QString() : ' ' + tr("It adds more for the token's place in the text."));
    }
    [[nodiscard]] QString attention() const {
        return tr("Each token gathers from up to %1 before it. Heads, which each do so in their own way: %2.")
                   .arg(whole_number(c_.context), whole_number(c_.heads)) +
               (c_.window != 0 ? ' ' + tr("Every other layer sees only %1 back.").arg(whole_number(c_.window))
                               : QString());
    }
    [[nodiscard]] QString feed_forward() const {
        if (!c_.has_experts())
            return tr("Reworks each token on its own, through %1 numbers and back.").arg(whole_number(c_.inner_width));
        return tr("A router sends each token to %1 of %2 experts. Each reworks it through %3 numbers.")
            .arg(whole_number(c_.active_experts), whole_number(c_.experts), whole_number(c_.inner_width));
    }
    [[nodiscard]] QString prediction() const {
        return tr("Gives every token its chance of coming next.") +
               (c_.tied ? ' ' + tr("It reuses the embedding's parameters.") : QString());
    }

    static QLabel* arrow() {
        QLabel* arrow = label("↓", Look::faint);
        arrow->setAlignment(Qt::AlignCenter);
        return arrow;
    }

    /// It has the parameters whose names contain one of the `stems`.
    [[nodiscard]] QFrame* part(const QString& name, const QString& purpose,
                               std::initializer_list<const char*> stems) const {
        size_t count = 0;
        for (const Parameter& parameter : layout_.parameters) {
            if (std::ranges::any_of(stems,
                                    [&](const char* stem) { return parameter.name.find(stem) != std::string::npos; }))
                count += parameter.size();
        }
        const auto share = static_cast<int>(std::lround(100 * real(count) / real(layout_.count)));
        auto* bar = named(new QProgressBar, "", tr("Share of the parameters"));
        bar->setTextVisible(false);
        bar->setValue(share);
        bar->setFixedWidth(90);
        QFrame* frame =
            card(column({{row({{label(name, Look::heading), 1},
                               {named(label(tr("%1 parameters").arg(whole_number(count))), "part_size", {})},
                               {bar}},
                              12)},
                         {paragraph(purpose, Look::faint)}},
                        2));
        frame->layout()->setContentsMargins(14, 8, 14, 8);
        return frame;
    }

    const ModelConfig& c_;
    Layout layout_;
};

}  // namespace

QLayout* diagram_of(const ModelConfig& config) {
    return Diagram(config).draw();
}

}  // namespace parrotlet::window
