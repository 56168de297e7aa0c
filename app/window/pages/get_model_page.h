// Gets a ready-made model: downloads one from huggingface.co, or opens one that is on this computer.
#pragma once

#include <QLineEdit>
#include <deque>

#include "app/window/engine_bridge.h"
#include "app/window/widgets/work_meter.h"

namespace parrotlet::window {

class GetModelPage : public QWidget {
    Q_OBJECT

public:
    explicit GetModelPage(EngineBridge& engine);

    /// One after another, as far as the first that fails.
    void open_models(const std::vector<std::filesystem::path>& paths);
    void ask_for_model_file();
    void ask_for_model_folder();

Q_SIGNALS:
    /// Something is about to happen that this page reports on.
    void wants_attention();
    void model_added(const parrotlet::ImportedModel& model);

private:
    QWidget* make_suggestions();
    void open_chosen(const QString& path);
    void open_next();
    void download(const QString& repository);
    void follow(LatestJob& job, Request request, const std::function<void(const ImportedModel&)>& on_added);
    void update_controls();

    LatestJob downloading_;
    LatestJob opening_;
    std::deque<std::filesystem::path> unopened_;
    QWidget* suggestions_;
    QLineEdit* repository_;
    QPushButton* download_;
    QPushButton* cancel_;
    WorkMeter* meter_;
    ErrorNotice* error_;
};

}  // namespace parrotlet::window
