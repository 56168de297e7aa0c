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
    if (settings.is_fine_tuning())
        std::cerr << fmt::format("Fine-tuning {}: {}, at a learning rate of {:.2g}\n", printable(settings.origin.name),
                                 name_of(settings.trainable), settings.learning_rate);
    if (settings.converses())
        std::cerr << fmt::format("Learning from {} documents, of which {} are conversations, and validating on {}\n",
                                 settings.text.documents, settings.text.conversations, settings.validation.documents);
    if (settings.text.longest_conversation > settings.length() + 1)
        std::cerr << fmt::format(
            "Conversations of more than {} tokens (--context) are learned in parts; the longest has {}\n",
            settings.length(), settings.text.longest_conversation);
    std::cerr << fmt::format(
        "Training {} parameters on {} in {}: {}, {} × {}, vocabulary {}, context {}, batch {}, {}\n",
        compact_number(real(Layout(model, settings.trainable).count)), run.device_name, name_of(settings.precision),
        name_of(model.architecture), model.layers, model.width, model.vocabulary, settings.length(), settings.batch,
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
        if (!metric.validation && !metric.general_loss) continue;
        std::cerr << fmt::format("step {:>6}  {:>7}  loss {:.3f}", metric.at.step, clock_time(metric.at.seconds),
                                 metric.loss);
        if (const auto& score = metric.validation)
            std::cerr << fmt::format("  validation {:.3f}, or {:.3f} bits/byte", score->loss, score->bits_per_byte);
        if (metric.general_loss)
            std::cerr << fmt::format("  general text {:.3f}, from {:.3f}", *metric.general_loss,
                                     run.settings.origin.general_loss);
        std::cerr << '\n';
    }
    for (const Sample& sample : advanced.samples) {
        const bool is_before = sample.step == 0;
        if (!run.settings.is_fine_tuning() || (!is_before && run.progress < 1)) continue;
        std::cerr << printable(fmt::format("{}: {}{}{}\n", is_before ? "Before" : "After", run.settings.sample_prompt,
                                           run.settings.converses() ? "\n  → " : "", sample.text));
    }
    if (!system::standard_error_is_terminal() || run.status != RunStatus::training || run.now.step <= first_.step)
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
