#include "app/window/view_models/run_report.h"

#include <QDate>

#include "app/window/charts/drawing.h"
#include "app/window/charts/run_plots.h"
#include "app/window/strings.h"
#include "app/window/view_models/run_facts.h"

namespace parrotlet::window {
namespace {

constexpr auto style = R"(
body { font: 16px/1.5 system-ui, sans-serif; color: #1b211e; max-width: 52em; margin: 3em auto; padding: 0 1em }
h1 { margin-bottom: 0; overflow-wrap: anywhere }
h2 { margin-top: 1.8em; border-bottom: 1px solid #d8ddda }
h3, th, .faint { color: #5f6a64 }
h3 { font-size: 1em; margin: 1.2em 0 0.2em }
th { font-weight: normal; text-align: left; padding-right: 1.2em; vertical-align: top }
img { width: 100% }
b { color: #14774e }
.text { white-space: pre-wrap; overflow-wrap: anywhere; margin-top: 0 }
.side { display: grid; grid-template-columns: repeat(auto-fit, minmax(20em, 1fr)); column-gap: 2em }
img, .side > * { break-inside: avoid }
)";

QString element(const QString& opening, const QString& text) {
    return QString("<%1>%2</%3>\n").arg(opening, text.toHtmlEscaped(), opening.section(' ', 0, 0));
}

QString table_of(const std::vector<Fact>& facts) {
    QString rows;
    for (const auto& [name, value] : facts) rows += "<tr>" + element("th", name) + element("td", value) + "</tr>";
    return "<table>" + rows + "</table>";
}

QString picture_of(const RunHistory& history, const PlotChoice& choice, QSize size) {
    const Plot plot = plot_of({&history}, choice);
    return QString(R"(<img alt="%1" src="data:image/svg+xml;base64,%2">)")
        .arg(plot.y_name.toHtmlEscaped(), QString::fromLatin1(as_svg(plot, size).toBase64()));
}

struct Report {
    Q_DECLARE_TR_FUNCTIONS(Report)

public:
    static QString curves(const RunHistory& history) {
        constexpr QSize small(420, 280);
        QString html =
            element("h2", tr("How it learned")) + picture_of(history, {}, {840, 440}) + element("p", history.reading());
        html += element("p class=faint", tr("Loss is how surprised the model is by a text, so lower is better. "
                                            "Validation measures it on text that the model never learned from."));
        html += "<div class=side>";
        for (const Measure measure : {Measure::learning_rate, Measure::gradient_norm})
            html += picture_of(history, {.measure = measure}, small);
        if (const ModelConfig& model = history.run().settings.model; model.has_experts())
            html += picture_of(history, {.measure = Measure::expert_loads, .layer = model.layers - 1}, small);
        return html + "</div>";
    }

    static QString samples(const RunHistory& history) {
        const RunSettings& settings = history.run().settings;
        const QString prompt = (to_qt(settings.sample_prompt) + (settings.converses() ? "\n" : "")).toHtmlEscaped();
        QString html = element("h2", tr("What it wrote"));
        for (const Sample& sample : history.samples()) {
            html += element("h3", tr("Step %1").arg(whole_number(sample.step)));
            html += QString("<p class=text><b>%1</b>%2</p>\n").arg(prompt, to_qt(sample.text).toHtmlEscaped());
        }
        return html;
    }
};

}  // namespace

QByteArray report_on(const RunHistory& history, const QString& notes) {
    const Run& run = history.run();
    QString html = "<!doctype html>\n<meta charset=utf-8>\n<meta name=viewport content=width=device-width>\n" +
                   element("title", to_qt(run.name)) + "<style>" + style + "</style>\n" +
                   element("h1", to_qt(run.name));
    html += element("p class=faint", Report::tr("%1 · %2 · reported by Parrotlet on %3")
                                         .arg(status_text(run.status), parameters_text(run.settings.model),
                                              QLocale().toString(QDate::currentDate())));
    html += table_of(results_of(history).facts);
    if (!notes.trimmed().isEmpty()) html += element("h2", Report::tr("Notes")) + element("p class=text", notes);
    html += Report::curves(history) + element("h2", Report::tr("Settings")) + "<div class=side>";
    for (const FactGroup& group : settings_of(run))
        html += "<div>" + element("h3", group.title) + table_of(group.facts) + "</div>";
    return (html + "</div>" + Report::samples(history)).toUtf8();
}

}  // namespace parrotlet::window
