#include "app/window/view_models/run_facts.h"

#include "app/window/strings.h"

namespace parrotlet::window {
namespace {

QString rate(double value) {
    return QLocale().toString(value, 'g', 2);
}

/// What the planner leaves of one that is as good as off reads as zero.
QString restraint(double value) {
    return rate(value < 1e-4 ? 0 : value);
}

bool are_tested_alike(const Run& one, const Run& other) {
    const auto files_of = [](const RunSource& source) {
        return source.validation_file.empty() ? source.text.files : std::vector{source.validation_file};
    };
    // A tokenizer moves the start of the text by a few bytes.
    const auto [fewer, more] = std::minmax(one.settings.validation.bytes, other.settings.validation.bytes);
    return more - fewer < 32 && files_of(one.source) == files_of(other.source);
}

QString quoted(const RunHistory& history) {
    return "“" + to_qt(history.run().name) + "”";
}

struct Facts {
    Q_DECLARE_TR_FUNCTIONS(Facts)

public:
    static QString origin_of_text(const TextSource& text) {
        if (text.sample != BuiltIn::none)
            return text.sample == BuiltIn::stories ? tr("the sample stories") : tr("the sample conversations");
        if (text.files.empty()) return tr("pasted, or not recorded");
        const std::filesystem::path& first = text.files.front();
        const QString name = to_qt((first.has_filename() ? first : first.parent_path()).filename().string());
        return text.files.size() == 1 ? name : tr("%1 and %2 more").arg(name, whole_number(text.files.size() - 1));
    }

    static FactGroup of_text(const Run& run) {
        const RunSettings& settings = run.settings;
        return {tr("Text"),
                {{tr("Source"), origin_of_text(run.source.text)},
                 {settings.converses() ? tr("Conversations") : tr("Documents"),
                  whole_number(settings.converses() ? settings.text.conversations : settings.text.documents)},
                 {tr("Learned from"),
                  tr("%1, in %2 tokens").arg(data_size(settings.text.bytes), compact(settings.text.tokens))},
                 {tr("Held out"), data_size(settings.validation.bytes)}}};
    }

    static FactGroup of_model(const RunSettings& settings) {
        const ModelConfig& model = settings.model;
        FactGroup group{tr("Model"),
                        {{tr("Architecture"), to_qt(name_of(model.architecture))},
                         {tr("Size"), parameters_text(model)},
                         {tr("Layers"), whole_number(model.layers)},
                         {tr("Width"), whole_number(model.width)},
                         {tr("Heads"), whole_number(model.heads)},
                         {tr("Context"), whole_number(settings.length())},
                         {tr("Vocabulary"),
                          (settings.tokenizer == TokenizerKind::bpe ? tr("%1 pieces of words") : tr("%1 characters"))
                              .arg(whole_number(model.vocabulary))}}};
        if (model.has_experts()) {
            group.facts.insert(group.facts.end(),
                               {{tr("Experts"), tr("%1 of %2").arg(model.active_experts).arg(model.experts)},
                                {tr("Window"), whole_number(model.window)}});
        }
        if (settings.is_fine_tuning()) {
            group.facts.insert(group.facts.begin(), {{tr("Started from"), without_owner(settings.origin.name)},
                                                     {tr("Method"), method_text(settings.trainable)}});
        }
        return group;
    }

    static FactGroup of_learning(const Run& run) {
        const RunSettings& settings = run.settings;
        FactGroup group{
            tr("Learning"),
            {{tr("Plan"), run.schedule.is_timed() ? to_qt(clock_time(run.schedule.end.seconds))
                                                  : tr("%1 steps").arg(whole_number(run.schedule.end.step))},
             {tr("Batch"), whole_number(settings.batch)},
             {tr("Optimiser"), to_qt(name_of(settings.optimizer))},
             {tr("Learning rate"), rate(settings.learning_rate)},
             {tr("Weight decay"), rate(settings.weight_decay)},
             {tr("Dropout"), restraint(settings.dropout)},
             {tr("Label smoothing"), restraint(settings.label_smoothing)},
             {tr("BPE dropout"), restraint(settings.bpe_dropout)},
             {tr("Seed"), QString::number(settings.seed)},
             {tr("Device"), tr("%1, in %2").arg(to_qt(run.device_name), to_qt(name_of(settings.precision)))}}};
        if (settings.model.has_experts()) group.facts.push_back({tr("Balance"), rate(settings.balance)});
        if (settings.infill) group.facts.push_back({tr("Filling gaps"), tr("yes")});
        QStringList setbacks;
        for (const std::string& setback : run.setbacks) setbacks << as_sentence(setback);
        if (!setbacks.empty()) group.facts.push_back({tr("Setbacks"), setbacks.join(' ')});
        if (!run.source.parent.empty()) {
            group.facts.insert(
                group.facts.begin(),
                {tr("Forked from"),
                 tr("%1, at step %2").arg(to_qt(run.source.parent), whole_number(run.source.forked_at.step))});
        }
        return group;
    }

    /// Why `other` is behind, as far as the curves can tell.
    static QString explanation(const RunHistory& best, const RunHistory& other) {
        const Run &ahead = best.run(), &behind = other.run();
        if (behind.status != RunStatus::finished)
            return tr("%1 has not finished its plan, and the end of one gains the most.").arg(quoted(other));
        if (other.trend() == Trend::memorising) return tr("%1 began to memorise its text.").arg(quoted(other));
        if (const double more = best.place_of(ahead.now, Axis::tokens) / other.place_of(behind.now, Axis::tokens);
            more > 1.5)
            return tr("It learned from %1 times as many tokens.").arg(decimal(more, 1));
        const FactRows differences = settings_that_differ({&best, &other});
        if (differences.size() != 1) return {};
        const QStringList& only = differences.front();
        return tr("They differ in one setting. %1: %2 against %3.").arg(only[0], only[1], only[2]);
    }
};

FactRows side_by_side(const std::vector<const RunHistory*>& runs, const auto& groups_of) {
    FactRows rows;
    for (size_t index = 0; index < runs.size(); ++index) {
        for (const FactGroup& group : groups_of(*runs[index])) {
            for (const auto& [name, value] : group.facts) {
                auto row = std::ranges::find(rows, name, [](const QStringList& each) { return each.front(); });
                if (row == rows.end())
                    row = rows.insert(row, QStringList(name) + QStringList(static_cast<qsizetype>(runs.size()), "–"));
                (*row)[static_cast<qsizetype>(index) + 1] = value;
            }
        }
    }
    return rows;
}

}  // namespace

QString parameters_text(const ModelConfig& model) {
    const Layout layout(model);
    return model.has_experts()
               ? Facts::tr("%1 parameters, %2 active").arg(compact(layout.count), compact(layout.active))
               : Facts::tr("%1 parameters").arg(compact(layout.count));
}

std::vector<FactGroup> settings_of(const Run& run) {
    return {Facts::of_text(run), Facts::of_model(run.settings), Facts::of_learning(run)};
}

FactGroup results_of(const RunHistory& history) {
    const Run& run = history.run();
    const std::optional<QPointF> best = history.best();
    return {Facts::tr("Results"),
            {{Facts::tr("Best validation"), best ? Facts::tr("%1 bits/byte").arg(decimal(best->y(), 3)) : "–"},
             {Facts::tr("Steps"), whole_number(run.now.step)},
             {Facts::tr("Time"), to_qt(clock_time(run.now.seconds))},
             {Facts::tr("Passes"), decimal(run.settings.passes_after(run.now.step), 1)}}};
}

FactRows results_side_by_side(const std::vector<const RunHistory*>& runs) {
    return side_by_side(runs, [](const RunHistory& history) { return std::vector{results_of(history)}; });
}

FactRows settings_that_differ(const std::vector<const RunHistory*>& runs) {
    FactRows rows = side_by_side(runs, [](const RunHistory& history) { return settings_of(history.run()); });
    std::erase_if(rows, [](const QStringList& row) { return row.sliced(1).count(row.back()) == row.size() - 1; });
    return rows;
}

QString verdict_on(const std::vector<const RunHistory*>& runs) {
    std::vector<const RunHistory*> ranked = runs;
    std::erase_if(ranked, [](const RunHistory* history) { return !history->best(); });
    if (ranked.size() < 2) return Facts::tr("They can be compared once each has been tested on text it hasn't seen.");
    const auto score = [](const RunHistory* history) { return history->best()->y(); };
    std::ranges::stable_sort(ranked, {}, score);
    const RunHistory &best = *ranked[0], &second = *ranked[1];
    if (!std::ranges::all_of(ranked,
                             [&](const RunHistory* other) { return are_tested_alike(best.run(), other->run()); }))
        return Facts::tr("They were not tested on the same file or text, so their losses do not say which is better.");
    const QString figures =
        Facts::tr("%1 bits per byte against %2").arg(decimal(score(&best), 3), decimal(score(&second), 3));
    if (score(&second) < 1.005 * score(&best))
        return Facts::tr("%1 and %2 are level, at %3. Another seed could swap them.")
            .arg(quoted(best), quoted(second), figures);
    return (Facts::tr("%1 is best, at %2 for %3.").arg(quoted(best), figures, quoted(second)) + ' ' +
            Facts::explanation(best, second))
        .trimmed();
}

}  // namespace parrotlet::window
