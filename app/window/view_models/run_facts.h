// A run's settings and results in words, for its details, its report, and a comparison with others.
#pragma once

#include "app/window/view_models/run_history.h"

namespace parrotlet::window {

struct Fact {
    QString name, value;
    bool operator==(const Fact&) const = default;
};

struct FactGroup {
    QString title;
    std::vector<Fact> facts;
};

/// "1.2M parameters", and with experts how many of them are active.
QString parameters_text(const ModelConfig& model);

std::vector<FactGroup> settings_of(const Run& run);
FactGroup results_of(const RunHistory& history);

/// Each row is a name, and then each run's value.
using FactRows = std::vector<QStringList>;
FactRows results_side_by_side(const std::vector<const RunHistory*>& runs);
FactRows settings_that_differ(const std::vector<const RunHistory*>& runs);

/// Which of them is best, and what the curves say about why.
QString verdict_on(const std::vector<const RunHistory*>& runs);

}  // namespace parrotlet::window
