// The results that take more than a line.
#pragma once

#include "app/cli/terminal.h"

namespace parrotlet::cli {

/// The device, its driver and limits, and how each variant of the kernels did.
void print_device(const Terminal& terminal, const event::DeviceChecked& checked);

/// Any profile, slowest kernel first, and then the speed.
void print_training_speed(const Terminal& terminal, const event::Timed& timed);

void print_export(const Terminal& terminal, const ExportReport& report);

void print_generation_speed(const Terminal& terminal, const event::GenerationTimed& timed);

void print_metrics(const Terminal& terminal, const std::vector<Metric>& metrics);
void print_inspection(const Terminal& terminal, const Inspection& inspection);

}  // namespace parrotlet::cli
