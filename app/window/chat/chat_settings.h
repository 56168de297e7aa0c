// All that shapes a reply, apart from the conversation: presets, every setting behind them, and any constraint.
#pragma once

#include <QComboBox>
#include <QDoubleSpinBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QScrollArea>

#include "engine/jobs/requests.h"

namespace parrotlet::window {

class ChatSettings : public QScrollArea {
    Q_OBJECT

public:
    ChatSettings();

    /// Takes the system prompt and the template that a conversation was held with.
    void show_dialogue(const Dialogue& dialogue);
    void clear_for_another_model();
    void set_length(size_t tokens) { numbers_.front()->setValue(static_cast<double>(tokens)); }
    /// Throws if a field cannot be read.
    void apply_to(request::Chat& request) const;

private:
    template <class Editor>
    Editor* add_row(const char* name, const QString& caption, const QString& help, Editor* editor);
    QPlainTextEdit* add_text(const char* name, const QString& caption, const QString& help);
    void add_numbers();
    void show_preset(int index);

    QFormLayout* form_;
    QPlainTextEdit* system_prompt_;
    QComboBox* template_;
    QComboBox* preset_;
    std::vector<QDoubleSpinBox*> numbers_;  ///< One for each of the sampling fields.
    QLineEdit *order_, *breakers_, *bias_, *stop_, *seed_;
    QComboBox* constraint_kind_;
    QPlainTextEdit *constraint_, *suffix_;
};

}  // namespace parrotlet::window
