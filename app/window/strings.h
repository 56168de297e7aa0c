// The engine's text and quantities, as the window shows them.
#pragma once

#include <QCoreApplication>
#include <QLocale>
#include <QRegularExpression>

#include "app/wording.h"
#include "engine/store/records.h"

namespace parrotlet::window {

inline QString to_qt(std::string_view text) {
    return QString::fromUtf8(text.data(), static_cast<qsizetype>(text.size()));
}

/// "gpt2" for "openai-community/gpt2".
inline QString without_owner(const std::string& model) {
    return to_qt(model).section('/', -1);
}
inline QString compact(std::convertible_to<double> auto value) {
    return to_qt(compact_number(static_cast<double>(value)));
}
inline QString whole_number(size_t value) {
    return QLocale().toString(static_cast<qulonglong>(value));
}
inline QString decimal(double value, int places) {
    return QLocale().toString(value, 'f', places);
}
inline QString data_size(size_t bytes) {
    return QLocale().formattedDataSize(static_cast<qint64>(bytes), 1, QLocale::DataSizeSIFormat);
}

/// A message as the engine words it, with a capital and a full stop.
inline QString as_sentence(const std::string& message) {
    static const QRegularExpression starts_with_a_word("^[a-z]+ ");  // A file's name keeps its case.
    QString sentence = to_qt(message);
    if (sentence.contains(starts_with_a_word)) sentence.front() = sentence.front().toUpper();
    return sentence + '.';
}

inline QString method_text(Trainable trainable) {
    const auto text = [](const char* words) { return QCoreApplication::translate("Method", words); };
    if (trainable.rank > 0) return text(QT_TRANSLATE_NOOP("Method", "LoRA of rank %1")).arg(trainable.rank);
    return trainable.layers > 0 ? text(QT_TRANSLATE_NOOP("Method", "The last layers"))
                                : text(QT_TRANSLATE_NOOP("Method", "All weights"));
}

inline QString status_text(RunStatus status) {
    constexpr std::array names{QT_TRANSLATE_NOOP("RunStatus", "Training"), QT_TRANSLATE_NOOP("RunStatus", "Paused"),
                               QT_TRANSLATE_NOOP("RunStatus", "Stopped"), QT_TRANSLATE_NOOP("RunStatus", "Finished"),
                               QT_TRANSLATE_NOOP("RunStatus", "Interrupted")};
    return QCoreApplication::translate("RunStatus", names.at(static_cast<size_t>(status)));
}

}  // namespace parrotlet::window
