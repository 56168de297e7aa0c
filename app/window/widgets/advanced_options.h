// Every option of `train`. An empty field is left to the planner, and shows what the planner chose.
#pragma once

#include <QComboBox>
#include <QFormLayout>
#include <QLineEdit>

#include "engine/jobs/requests.h"
#include "engine/train/planner.h"

namespace parrotlet::window {

class AdvancedOptions : public QWidget {
    Q_OBJECT

public:
    AdvancedOptions();

    /// Throws, naming the field, if one does not hold a number.
    void apply_to(request::Train& request) const;
    /// Puts its options in the fields.
    void fill_from(const request::Train& request);
    /// Shows the options that apply. The others keep what was typed, and have no effect.
    void set_fine_tuning(bool is_fine_tuning);
    void show_plan(const Plan& plan);

Q_SIGNALS:
    void changed();

private:
    struct Field {
        const char* name;
        QString label;
        QString help;
    };
    using Planned = std::function<double(const Plan&)>;

    void add_model_options();
    void add_fine_tuning_options();
    void add_learning_options();
    void add_other_options();

    /// `target` is the member of `chosen_` that the field sets.
    template <class Target>
    void add_number(const Field& field, Target& target, const Planned& planned = {});
    template <class Target>
    void add_choice(const Field& field, Target& target, const std::vector<std::pair<QString, Target>>& choices);
    void add_file(const Field& field, std::filesystem::path& target);

    QFormLayout* form_;
    request::Train chosen_;
    bool is_fine_tuning_ = false;
    int new_model_rows_ = 0;    ///< They come first,
    int fine_tuning_rows_ = 0;  ///< and then these.
    QStringList unreadable_;    ///< The labels of fields that hold no number.
    std::vector<std::pair<QLineEdit*, Planned>> planned_;
    std::vector<std::function<void()>> refills_;  ///< Each makes a field show its member of `chosen_`.
};

}  // namespace parrotlet::window
