#include "app/window/dialogs/fork_dialog.h"

#include <QDialog>
#include <QDialogButtonBox>
#include <QDoubleSpinBox>
#include <QFormLayout>
#include <QLineEdit>

#include "app/window/strings.h"
#include "app/window/widgets/parts.h"

namespace parrotlet::window {
namespace {

class ForkDialog : public QDialog {
    Q_DECLARE_TR_FUNCTIONS(ForkDialog)

public:
    ForkDialog(QWidget* parent, const Run& run, const std::string& checkpoint, const QString& name)
        : QDialog(parent),
          fork{.checkpoint = checkpoint, .name = name.toStdString(), .options = {.duration = {.minutes = 1}}},
          form_(new QFormLayout) {
        setWindowTitle(tr("Fork"));
        auto* naming = named(new QLineEdit(name), "fork_name", tr("Name"));
        form_->addRow(tr("&Name"), naming);
        connect(naming, &QLineEdit::textChanged, this,
                [this](const QString& text) { fork.name = text.trimmed().toStdString(); });
        const RunSettings& settings = run.settings;
        TrainOptions& options = fork.options;
        add("fork_minutes", tr("&Minutes"), 1, {0.01, 100'000}, 2, options.duration.minutes);
        add("fork_learning_rate", tr("&Learning rate"), settings.learning_rate, {1e-6, 10}, 6, options.learning_rate);
        add("fork_weight_decay", tr("&Weight decay"), settings.weight_decay, {0, 10}, 3, options.weight_decay);
        add("fork_dropout", tr("&Dropout"), settings.dropout, {0, 0.95}, 3, options.dropout);
        add("fork_label_smoothing", tr("Label &smoothing"), settings.label_smoothing, {0, 0.95}, 3,
            options.label_smoothing);

        auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
        buttons->addButton(tr("Start training"), QDialogButtonBox::AcceptRole)->setDefault(true);
        connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
        connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
        const QString from =
            checkpoint == run.name ? tr("its best checkpoint") : tr("step %1").arg(to_qt(checkpoint).section('@', -1));
        set_page_layout(
            this,
            column(
                {{paragraph(tr("A new run goes on from “%1”, at %2, with the same text. The original stays as it is.")
                                .arg(to_qt(run.name), from))},
                 {form_},
                 {buttons}},
                14));
        setMinimumWidth(420);
    }

    request::Fork fork;

private:
    /// The target stays empty until the field is changed, so that no setting is rounded unasked.
    void add(const char* name, const QString& text, double value, std::pair<double, double> range, int decimals,
             std::optional<double>& target) {
        auto* field = named(new QDoubleSpinBox, name, QString(text).remove('&'));
        field->setDecimals(decimals);
        field->setRange(range.first, range.second);
        field->setStepType(QAbstractSpinBox::AdaptiveDecimalStepType);
        field->setButtonSymbols(QAbstractSpinBox::NoButtons);
        field->setValue(value);
        connect(field, &QDoubleSpinBox::valueChanged, this, [&target](double changed) { target = changed; });
        form_->addRow(text, field);
    }

    QFormLayout* form_;
};

}  // namespace

std::optional<request::Fork> ask_how_to_fork(QWidget* parent, const Run& run, const std::string& checkpoint,
                                             const QString& name) {
    ForkDialog dialog(parent, run, checkpoint, name);
    return dialog.exec() == QDialog::Accepted ? std::optional(dialog.fork) : std::nullopt;
}

}  // namespace parrotlet::window
