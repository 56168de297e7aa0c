#include <gmock/gmock.h>

#include "app/window/charts/plot.h"
#include "app/window/view_models/run_facts.h"
#include "engine/random.h"

namespace parrotlet::window {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

RunHistory history_of(const std::string& name, const std::vector<double>& validations, double learning_rate = 0.01,
                      size_t held_out = 1000) {
    Run run{.name = name,
            .status = RunStatus::finished,
            .settings = {.text = {.bytes = 1, .tokens = 1},
                         .validation = {.bytes = held_out},
                         .sequence = 8,
                         .batch = 1,
                         .learning_rate = learning_rate}};
    RunHistory history;
    for (const double value : validations) {
        run.now.step += 100;
        history.add(run, {{.at = run.now, .validation = Score{.bits_per_byte = value}}}, {});
    }
    return history;
}

TEST(Charts, BucketsKeepSpikesAndReachJustPastTheRange) {
    Points points;
    for (int step = 0; step < 100'000; ++step)
        points.emplace_back(step, step == 777 ? 9 : step == 54'321 ? -9 : std::sin(step));
    const std::vector<Bucket> all = buckets_of(points, {0, 100'000}, 100);
    ASSERT_EQ(all.size(), 100);
    EXPECT_EQ(all[0].high, 9);
    EXPECT_EQ(all[54].low, -9);
    const std::vector<Bucket> few = buckets_of(points, {10.5, 12.5}, 100);
    ASSERT_EQ(few.size(), 4);
    EXPECT_EQ(few.front().x, 10);
    EXPECT_EQ(few.back().x, 13);
}

TEST(Charts, ABucketHasItsOwnPointsWhereverItStartsAndEnds) {
    Series series;
    for (int step = 0; step < 1000; ++step) series.push_back(QPointF(step, -step));
    for (const auto& [first, end] : {std::pair(0, 1000), {128, 256}, {127, 385}, {3, 9}, {999, 1000}}) {
        const Bucket bucket = series.bucket_of(first, end);
        EXPECT_EQ(series.count_before(first), first);
        EXPECT_EQ(bucket.x, (first + end - 1) / 2.0);
        EXPECT_EQ(bucket.mean, -bucket.x);
        EXPECT_EQ(bucket.low, 1 - end);
        EXPECT_EQ(bucket.high, -first);
    }
}

TEST(Charts, ACurveFollowsStepsThatAreReplacedAndItsCopiesDoNot) {
    RunHistory history = history_of("", {3});
    const auto add = [&](size_t first, size_t last, double norm) {
        for (size_t step = first; step <= last; ++step)
            history.add(history.run(), {{.at = {.step = step}, .gradient_norm = step % 100 == 0 ? NAN : norm}}, {});
        return history.curve(Measure::gradient_norm, Axis::steps);
    };
    const Series before = add(1, 1000, 9);
    EXPECT_EQ(add(251, 260, 1).size(), 258);
    const Series after = add(261, 500, 1);
    ASSERT_EQ(after.size(), 495);
    EXPECT_EQ(after.bucket_of(0, 495).mean, (248 * 9 + 247) / 495.0);
    EXPECT_EQ(before.size(), 990);
    EXPECT_EQ(before.bucket_of(0, 990).low, 9);
    EXPECT_EQ(history.curve(Measure::gradient_norm, Axis::tokens).back().x(), 499 * 8);
}

TEST(Charts, SmoothingTakesOutNoiseAndDoesNotLag) {
    Random random(1, Purpose::sampling);
    Points points;
    for (int step = 0; step < 10'000; ++step) points.emplace_back(step, 10 - step / 1000.0 + random.uniform() - 0.5);
    for (const QPointF& point : smoothed(buckets_of(points, {0, 10'000}, 400), 1000).sliced(20))
        EXPECT_NEAR(point.y(), 10 - point.x() / 1000, 0.05) << point.x();
}

TEST(Charts, TicksAreRound) {
    EXPECT_THAT(ticks_in({1.9, 8.3}, 6), ElementsAre(2, 4, 6, 8));
    EXPECT_THAT(ticks_in({1.5, 60}, 6, true), ElementsAre(2, 5, 10, 20, 50));
    EXPECT_THAT(ticks_in({0.5, 2000}, 6, true), ElementsAre(1, 10, 100, 1000));
}

TEST(Charts, ANameStaysTextInCsv) {
    EXPECT_EQ(
        as_csv({.x_name = "step", .y_name = "a, b", .curves = {{.name = "=1+\"2\"", .points = Points{{1, 2.5}}}}}),
        "curve,\"step\",\"a, b\"\n\"'=1+\"\"2\"\"\",1,2.5\n");
}

TEST(Charts, TheCurvesAreReadRightly) {
    EXPECT_EQ(history_of("", {3}).trend(), Trend::too_early);
    EXPECT_EQ(history_of("", {3, 2.6, 2.4, 2.3}).trend(), Trend::learning);
    EXPECT_EQ(history_of("", {3, 2.3, 2.3, 2.29, 2.3, 2.29}).trend(), Trend::level);
    EXPECT_EQ(history_of("", {3, 2.3, 2.4, 2.5}).trend(), Trend::memorising);
}

TEST(Charts, AForksBestIsAmongItsOwnSteps) {
    RunHistory history = history_of("", {3, 2, 2.5, 2.4});
    auto forked = history.run();
    forked.source = {.parent = "parent", .forked_at = {.step = 200}};
    history.add(forked, {}, {});
    EXPECT_EQ(history.best()->y(), 2.4);
    EXPECT_EQ(history.best(Axis::tokens)->x(), 400 * 8);
}

TEST(Charts, AVerdictSaysOnlyWhatTheCurvesShow) {
    const RunHistory good = history_of("good", {3, 2.5, 2});
    const auto against = [&](const RunHistory& other) { return verdict_on({&other, &good}).toStdString(); };
    EXPECT_THAT(against(history_of("slow", {3, 2.8, 2.6}, 0.001)),
                testing::AllOf(testing::StartsWith("“good” is best"), HasSubstr("one setting. Learning rate")));
    EXPECT_THAT(against(history_of("rote", {3, 2.3, 2.6})), HasSubstr("“rote” began to memorise"));
    EXPECT_THAT(against(history_of("brief", {3})), HasSubstr("times as many tokens"));
    EXPECT_THAT(against(history_of("twin", {3, 2.5, 2.004})), HasSubstr("are level"));
    EXPECT_THAT(against(history_of("easy", {1}, 0.01, 5000)), HasSubstr("not tested on the same"));
}

}  // namespace
}  // namespace parrotlet::window
