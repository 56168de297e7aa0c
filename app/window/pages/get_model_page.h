// Gets a ready-made model: downloads one from huggingface.co, or opens one that is on this computer.
#pragma once

#include <QLineEdit>

#include "app/window/engine_bridge.h"
#include "app/window/widgets/work_meter.h"

namespace parrotlet::window {

class GetModelPage : public QWidget {
    Q_OBJECT

public:
    explicit GetModelPage(EngineBridge& engine);

    void open_model(const std::filesystem::path& path);
    void ask_for_model_file();
    void ask_for_model_folder();

Q_SIGNALS:
    /// Something is about to happen that this page reports on.
    void wants_attention();
    void model_added(const parrotlet::ImportedModel& model);

private:
    QWidget* make_suggestions();
    void download(const QString& repository);
    void follow(LatestJob& job, Request request);
    void update_controls();

    LatestJob downloading_;
    LatestJob opening_;
    QWidget* suggestions_;
    QLineEdit* repository_;
    QPushButton* download_;
    QPushButton* cancel_;
    WorkMeter* meter_;
    ErrorNotice* error_;
};

}  // namespace parrotlet::window
