#include "app/cli/reports.h"

#include <fmt/format.h>

#include <iostream>

#include "app/wording.h"
#include "engine/real.h"

namespace parrotlet::cli {
namespace {

/// Takes either kind of trial. `fields` and `text` name it.
template <class Trial>
void print_trial(const Terminal& terminal, const Trial& trial, Json fields, std::string text,
                 const std::vector<gpu::vulkan::Tile>& tiles) {
    const bool passed = trial.fault.empty();
    fields.update({{"passed", passed}, {"checks", trial.checks}, {"tiles", Json::array()}});
    if (!passed) fields["fault"] = trial.fault;
    text += passed ? fmt::format(": all {} checks against the CPU passed", trial.checks) : ": FAILED, " + trial.fault;
    const auto add_speed = [&](const std::string& what, double flops_per_second) {
        text += fmt::format("\n  {:<23}{:>10.1f} GFLOP/s", what, flops_per_second / 1e9);
        return flops_per_second / 1e9;
    };
    for (const gpu::vulkan::Tile& tile : tiles) {
        const std::string name =
            fmt::format("{}×{} in {}×{}", tile.rows, tile.columns, tile.patch_rows, tile.patch_columns);
        fields["tiles"].push_back(
            {{"tile", name}, {"gflops_per_second", add_speed("tile " + name, tile.flops_per_second)}});
    }
    if (passed) fields["quantised_gflops_per_second"] = add_speed("q4_K weights", trial.quantised_flops_per_second);
    terminal.print(fields, text);
}

void print_trials(const Terminal& terminal, const gpu::vulkan::Tuning& tuning) {
    for (const gpu::vulkan::Trial& trial : tuning.trials) {
        Json fields{{"variant", name_of(trial.variant)}};
        std::string text = name_of(trial.variant);
        if (trial.products.cooperative) {
            fields["fragment"] = name_of(trial.products.fragment);
            text += ", " + name_of(trial.products.fragment);
        }
        print_trial(terminal, trial, fields, text, trial.products.tiles);
    }
    if (tuning.integer_dot.was_made())
        print_trial(terminal, tuning.integer_dot, {{"variant", "integer_dot"}}, "integer_dot", {});
}

std::string rate(double amount, double seconds, int width) {
    return amount > 0 && seconds > 0 ? fmt::format("{:>{}.1f}", amount / seconds / 1e9, width)
                                     : std::string(width, ' ');
}

/// Returns the total.
gpu::KernelCost print_profile(const Terminal& terminal, const gpu::Profile& profile, const std::string& unit) {
    std::multimap<double, std::string, std::greater<>> slowest_first;
    gpu::KernelCost total;
    for (const auto& [kernel, cost] : profile) {
        slowest_first.emplace(cost.seconds, kernel);
        total.add(cost);
    }
    if (!terminal.json() && !profile.empty())
        std::cout << fmt::format("kernel                     runs {:>10}   share   GFLOP/s     GB/s\n", "ms/" + unit);
    for (const auto& [seconds, kernel] : slowest_first) {
        const gpu::KernelCost& cost = profile.at(kernel);
        const std::string line =
            fmt::format("{:<25}{:>6.0f}{:>11.3f}{:>7.1f}%{}{}", kernel, cost.runs, seconds * 1e3,
                        seconds / total.seconds * 100, rate(cost.flops, seconds, 10), rate(cost.bytes, seconds, 9));
        terminal.print({{"op", kernel},
                        {"per", unit},
                        {"seconds", seconds},
                        {"gflops_per_second", cost.flops / seconds / 1e9},
                        {"runs", std::lround(cost.runs)}},
                       line.substr(0, line.find_last_not_of(' ') + 1));
    }
    return total;
}

}  // namespace

void print_device(const Terminal& terminal, const event::DeviceChecked& checked) {
    const gpu::vulkan::Offer& offer = checked.offer;
    const gpu::DeviceInfo& info = offer.info;
    Json fields{
        {"version", PARROTLET_VERSION}, {"id", info.id},      {"name", info.name}, {"memory_bytes", info.memory_bytes},
        {"features", info.features()},  {"notes", info.notes}};
    std::string text = fmt::format("Parrotlet {} on {}: {}, {:.1f} GB", PARROTLET_VERSION, info.id, info.name,
                                   real(info.memory_bytes) / 1e9);
    if (info.kind == gpu::DeviceKind::cpu) {
        text +=
            fmt::format(", {} threads\nThe CPU is what GPUs are tested against, so it is only profiled.", info.threads);
    } else {
        const gpu::vulkan::Limits& limits = offer.limits;
        fields["driver"] = offer.driver;
        text +=
            fmt::format("\n{}\nsubgroups of {}, groups of {}, {} KiB shared, bindings of {} MiB, copies at {:.0f} GB/s",
                        offer.driver, offer.subgroup_size, limits.threads, limits.shared_bytes >> 10U,
                        limits.binding_bytes >> 20U, checked.tuning.bytes_per_second / 1e9);
    }
    for (const std::string& note : info.notes) text += '\n' + note;
    terminal.print(fields, text + '\n');
    print_trials(terminal, checked.tuning);
    if (!terminal.json() && !checked.tuning.trials.empty()) std::cout << '\n';
}

void print_export(const Terminal& terminal, const ExportReport& report) {
    Json fields{
        {"path", report.path}, {"type", format_of(report.type).name}, {"bytes", report.bytes}, {"notes", report.notes}};
    std::string text =
        fmt::format("Wrote {} ({:.1f} MB), and read it back.", report.path.string(), real(report.bytes) / 1e6);
    if (report.tokens > 0) {
        fields.update({{"loss_before", report.loss_before}, {"loss_after", report.loss_after}});
        text +=
            fmt::format("\nIn {}, its loss on {} tokens of {} is {:.4f}, against {:.4f} before: {:+.4f} nats a token.",
                        format_of(report.type).name, report.tokens, report.text_name, report.loss_after,
                        report.loss_before, report.cost());
    }
    for (const std::string& note : report.notes) text += '\n' + note;
    for (const auto& [program, line] : report.commands) {
        fields["commands"][program] = line;
        text += fmt::format("\n\nTo run it in {}:\n  {}", program, line);
    }
    terminal.print(fields, text);
}

void print_training_speed(const Terminal& terminal, const event::Timed& timed) {
    const gpu::KernelCost total = print_profile(terminal, timed.profile, "step");
    const RunSettings& settings = timed.settings;
    Json fields{{"tokens_per_second", timed.tokens_per_second},
                {"device", timed.device_name},
                {"kernels", settings.kernels},
                {"micro_batch", settings.micro_batch},
                {"recomputes", settings.recomputes},
                {"memory_bytes", timed.memory_bytes}};
    std::string text =
        fmt::format("{} parameters, batch {} of {} tokens in micro-batches of {}{}, {}{}, {:.2f} GB\n",
                    compact_number(real(settings.parameters)), settings.batch, settings.model.context,
                    settings.micro_batch, settings.recomputes ? " with recomputation" : "", name_of(settings.precision),
                    std::ranges::count(settings.kernels, "cooperative_matrix") != 0 ? " on cooperative matrices" : "",
                    real(timed.memory_bytes) / 1e9);
    if (total.bytes > 0) {
        fields.update({{"dispatches", std::lround(total.runs)},
                       {"barriers", std::lround(total.barriers)},
                       {"bytes_moved", std::llround(total.bytes)}});
        text += fmt::format("{:.0f} dispatches, {:.0f} barriers and {:.0f} MB moved a step\n", total.runs,
                            total.barriers, total.bytes / 1e6);
    }
    terminal.print(fields,
                   text + fmt::format("{:.0f} tokens a second on {}", timed.tokens_per_second, timed.device_name));
}

void print_generation_speed(const Terminal& terminal, const event::GenerationTimed& timed) {
    print_profile(terminal, timed.prompt_profile, "prompt");
    print_profile(terminal, timed.token_profile, "token");
    terminal.print({{"prompt_tokens_per_second", timed.prompt_tokens_per_second},
                    {"tokens_per_second", timed.tokens_per_second},
                    {"device", timed.device_name}},
                   fmt::format("{:.0f} tokens a second read, and {:.0f} written, on {}", timed.prompt_tokens_per_second,
                               timed.tokens_per_second, timed.device_name));
}

void print_metrics(const Terminal& terminal, const std::vector<Metric>& metrics) {
    for (const Metric& metric : metrics) {
        Json row{{"step", metric.at.step},
                 {"loss", metric.loss},
                 {"seconds", metric.at.seconds},
                 {"lr", metric.learning_rate},
                 {"gradient_norm", metric.gradient_norm}};
        std::string line = fmt::format("{:>8}{:>9.4f}", metric.at.step, metric.loss);
        if (metric.validation) {
            row.update(
                {{"val_loss", metric.validation->loss}, {"val_bits_per_byte", metric.validation->bits_per_byte}});
            line += fmt::format("{:>10.4f}{:>11.4f}", metric.validation->loss, metric.validation->bits_per_byte);
        }
        if (metric.general_loss) row["general_loss"] = *metric.general_loss;
        if (!metric.expert_loads.empty()) row["expert_loads"] = metric.expert_loads;
        terminal.print(row, line);
    }
}

void print_inspection(const Terminal& terminal, const Inspection& inspection) {
    if (inspection.is_cut)
        std::cerr << "warning: only the first " << inspection.ids.size() << " tokens are inspected\n";
    terminal.print({{"ids", inspection.ids}, {"tokens", inspection.texts}},
                   "tokens    " + Json(inspection.texts).dump());
    for (size_t index = 0; index < inspection.layers.size(); ++index) {
        const Inspection::Layer& layer = inspection.layers[index];
        Json guesses;
        for (const Inspection::Guess& guess : layer.guesses)
            guesses.push_back(
                {{"id", guess.token}, {"probability", guess.chance}, {"probability_of_next", guess.chance_of_next}});
        const Inspection::Guess& last = layer.guesses.back();
        std::string line = fmt::format("layer {:<3} would go on with {} ({:.0f}%)", index + 1, Json(last.text).dump(),
                                       100 * last.chance);
        if (!layer.experts.empty()) {
            const size_t active = layer.experts.size() / inspection.ids.size();
            line += "; each token's first expert:";
            for (size_t at = 0; at < layer.experts.size(); at += active)
                line += fmt::format(" {}", layer.experts[at] + 1);
        }
        terminal.print({{"layer", index},
                        {"guesses", guesses},
                        {"attention", layer.attention},
                        {"experts", layer.experts},
                        {"shares", layer.shares}},
                       line);
    }
}

}  // namespace parrotlet::cli
