#include "app/cli/progress_bar.h"

#include <iostream>

#include "app/cli/terminal.h"
#include "app/wording.h"
#include "engine/real.h"
#include "system/machine.h"

namespace parrotlet::cli {
namespace {

std::string bar_for(double share) {
    constexpr int width = 20;
    std::string bar;
    for (int cell = 0; cell < width; ++cell) bar += cell < share * width ? "█" : "░";
    return fmt::format("{} {:3.0f}%", bar, share * 100);
}

void describe(const Run& run) {
    const RunSettings& settings = run.settings;
    const ModelConfig& model = settings.model;
    std::cerr << fmt::format(
        "Training {} parameters on {} in {}: {}, {} × {}, vocabulary {}, context {}, batch {}, {}\n",
        compact_number(static_cast<double>(settings.parameters)), run.device_name, name_of(settings.precision),
        name_of(model.architecture), model.layers, model.width, model.vocabulary, model.context, settings.batch,
        name_of(settings.optimizer));
}

}  // namespace

void ProgressBar::show(const event::RunAdvanced& advanced) {
    const Run& run = advanced.run;
    erase();
    if (!std::exchange(has_begun_, true) && run.status == RunStatus::training) {
        describe(run);
        first_ = run.now;
    }
    for (const Metric& metric : advanced.metrics) {
        loss_ = metric.loss;
        if (!metric.validation) continue;
        std::cerr << fmt::format("step {:>6}  {:>7}  loss {:.3f}  validation {:.3f}, or {:.3f} bits/byte\n",
                                 metric.at.step, clock_time(metric.at.seconds), metric.loss, metric.validation->loss,
                                 metric.validation->bits_per_byte);
    }
    if (!system::standard_error_is_terminal() || run.status != RunStatus::training || run.now.step == first_.step)
        return;

    const auto tokens = static_cast<double>((run.now.step - first_.step) * run.settings.tokens_per_step());
    std::cerr << fmt::format("{}  step {}  loss {:.3f}  {} tok/s  {} left", bar_for(run.progress), run.now.step, loss_,
                             compact_number(tokens / (run.now.seconds - first_.seconds)),
                             clock_time(advanced.seconds_left));
    is_drawn_ = true;
}

void ProgressBar::show(const Progress& progress) {
    if (!system::standard_error_is_terminal()) return;
    erase();
    if (progress.total > 0) std::cerr << bar_for(real(progress.done) / real(progress.total)) << "  ";
    std::cerr << printable(progress.activity.substr(0, 36));
    if (progress.in_bytes && progress.total > 0)
        std::cerr << fmt::format("  {}/{} MB", progress.done / 1'000'000, progress.total / 1'000'000);
    is_drawn_ = true;
}

void ProgressBar::erase() {
    if (std::exchange(is_drawn_, false)) std::cerr << "\r\033[K";
}

}  // namespace parrotlet::cli
