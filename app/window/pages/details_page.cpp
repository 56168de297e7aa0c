#include "app/window/pages/details_page.h"

#include <QClipboard>
#include <QGuiApplication>
#include <QHeaderView>

#include "app/window/dialogs/questions.h"
#include "app/window/strings.h"
#include "engine/jobs/repetition.h"
#include "engine/store/library.h"

namespace parrotlet::window {

DetailsPage::DetailsPage(EngineBridge& engine, const RunList& runs, const WatchedRun& watched,
                         const QList<QAction*>& actions)
    : engine_(engine),
      runs_(runs),
      watched_(watched),
      listing_(engine, this),
      settings_(new QFormLayout),
      notes_(named(new QPlainTextEdit, "notes", tr("Notes"))),
      checkpoints_(named(new Grid, "checkpoints", tr("Checkpoints"))),
      disk_(named(paragraph({}, Look::faint), "disk_use", {})),
      prune_(button("prune", tr("Prune…"))),
      command_(named(new QPlainTextEdit, "command", tr("The command that repeats the run"))),
      error_(new ErrorNotice("details_error")) {
    settings_->setVerticalSpacing(4);
    settings_->setHorizontalSpacing(16);
    notes_->setPlaceholderText(
        tr("What you tried, and what you found. It is saved as you type, and goes into the report."));
    notes_->setTabChangesFocus(true);
    command_->setReadOnly(true);
    command_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    for (QPlainTextEdit* field : {notes_, command_}) {
        field->document()->setDocumentMargin(0);
        field->setMinimumHeight(2 * fontMetrics().height());
    }
    checkpoints_->setSelectionBehavior(QAbstractItemView::SelectRows);
    checkpoints_->horizontalHeader()->setSectionResizeMode(QHeaderView::Stretch);
    checkpoints_->verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 8);
    explain(prune_, tr("Deletes all checkpoints but the best and the last."));
    QPushButton* copy = button("copy_repeat", tr("Copy"));
    QBoxLayout* buttons = row({});
    for (const QAction* action : actions) buttons->addWidget(button_for(*action));
    buttons->addStretch();

    const auto caption = [](const QString& text) { return label(text, Look::caption); };
    QBoxLayout* right =
        column({{card(column({{caption(tr("NOTES"))}, {notes_}})), 3},
                {card(column({{row({{caption(tr("CHECKPOINTS"))}, {disk_, 1}, {prune_}}, 12)}, {checkpoints_}}, 2)), 4},
                {card(column({{row({{caption(tr("TO REPEAT IT IN A TERMINAL")), 1}, {copy}})}, {command_}}, 2)), 3}},
               12);
    setLayout(column({{buttons},
                      {error_},
                      {row({{card(column({{scrolling(column({{settings_}, spring}))}})), 2}, {right, 3}}, 12), 1}},
                     12));
    layout()->setContentsMargins(0, 14, 0, 0);

    connect(&watched, &WatchedRun::changed, this, &DetailsPage::refresh);
    connect(&watched, &WatchedRun::notes_loaded, this, [this](const QString& notes) {
        if (!notes_->isReadOnly()) return;  // What has been typed since is newer.
        notes_->setPlainText(notes);
        notes_->setReadOnly(false);
    });
    connect(notes_, &QPlainTextEdit::textChanged, this, [this] {
        if (notes_->isReadOnly()) return;
        engine_.post(request::SetNotes{.run = shown_run_, .notes = notes().toStdString()}, this,
                     on_events([this](const event::Ended& ended) { error_->report(ended.error); }));
    });
    connect(copy, &QPushButton::clicked, this,
            [this] { QGuiApplication::clipboard()->setText(command_->toPlainText()); });
    connect(prune_, &QPushButton::clicked, this, &DetailsPage::prune);
}

std::string DetailsPage::chosen_checkpoint() const {
    const QModelIndexList rows = checkpoints_->selectionModel()->selectedRows();
    const std::string& name = watched_.run().name;
    return rows.empty() || !isVisible()
               ? name
               : name + '@' + std::to_string(steps_.at(static_cast<size_t>(rows.front().row())));
}

void DetailsPage::refresh() {
    const Run& run = watched_.run();
    if (std::exchange(shown_run_, run.id) != run.id) {
        notes_->setReadOnly(true);  // Until they are loaded.
        notes_->clear();
        listing_.abandon();
        show_checkpoints({});
        error_->report({});
    }
    if (!isVisible()) return;
    show_settings();
    const QString command = to_qt(command_to_repeat(run, runs_.free_name(to_qt(run.name)).toStdString()));
    if (command != command_->toPlainText()) command_->setPlainText(command);
    if (listing_.is_running()) return;
    listing_.post(request::ListCheckpoints{run.name},
                  on_events([this](const event::CheckpointsListed& listed) { show_checkpoints(listed); }));
}

void DetailsPage::show_settings() {
    std::vector<Fact> facts;
    for (const FactGroup& group : settings_of(watched_.run())) {
        facts.push_back({.name = group.title.toUpper()});
        std::ranges::copy(group.facts, std::back_inserter(facts));
    }
    if (std::exchange(shown_facts_, facts) == facts) return;
    while (settings_->rowCount() > 0) settings_->removeRow(0);
    for (const auto& [name, value] : facts) {
        if (value.isEmpty()) {
            settings_->addRow(settings_->rowCount() == 0 ? label(name, Look::caption) : form_heading(name));
            continue;
        }
        QLabel* shown = paragraph(value);
        shown->setTextInteractionFlags(Qt::TextSelectableByMouse);
        settings_->addRow(label(name, Look::faint), shown);
    }
}

void DetailsPage::show_checkpoints(const event::CheckpointsListed& listed) {
    const std::vector<Checkpoint>& all = listed.checkpoints;
    GridContents contents{.columns = {tr("bits/byte"), tr("size"), tr("kept as")}};
    FactRows cells;
    const QModelIndexList chosen = checkpoints_->selectionModel()->selectedRows();
    const std::vector<size_t> former_steps = std::exchange(steps_, {});
    spare_bytes_ = 0;
    for (size_t index = 0; index < all.size(); ++index) {
        const Checkpoint& checkpoint = all[index];
        const bool is_best = &checkpoint == &best_of(all), is_last = index + 1 == all.size();
        const QString role = is_best           ? (is_last ? tr("best and last") : tr("best"))
                             : is_last         ? tr("last")
                             : checkpoint.kept ? tr("asked for")
                                               : tr("spare");
        if (!is_best && !is_last) spare_bytes_ += listed.bytes[index];
        steps_.push_back(checkpoint.at.step);
        contents.rows << tr("Step %1").arg(whole_number(checkpoint.at.step));
        cells.push_back({checkpoint.bits_per_byte ? decimal(*checkpoint.bits_per_byte, 3) : "–",
                         data_size(listed.bytes[index]), role});
    }
    contents.cell = [cells](size_t row, size_t column) {
        return Cell{.text = cells[row][static_cast<qsizetype>(column)]};
    };
    const auto still = chosen.empty()
                           ? steps_.end()
                           : std::ranges::find(steps_, former_steps.at(static_cast<size_t>(chosen.front().row())));
    checkpoints_->set_contents(std::move(contents));
    if (still != steps_.end()) checkpoints_->selectRow(static_cast<int>(still - steps_.begin()));
    disk_->setText(all.empty() ? tr("None yet") : tr("The run takes %1").arg(data_size(listed.all_bytes)));
    prune_->setEnabled(spare_bytes_ > 0 && watched_.run().status != RunStatus::training);
}

void DetailsPage::prune() {
    const request::PruneRun request{watched_.run().name};
    if (!confirm_deletion(this, tr("Delete all checkpoints but the best and the last?"),
                          tr("That frees %1.").arg(data_size(spare_bytes_))))
        return;
    engine_.post(request, this, on_events([this](const event::Ended& ended) {
                     error_->report(ended.error);
                     listing_.abandon();
                     refresh();
                 }));
}

}  // namespace parrotlet::window
