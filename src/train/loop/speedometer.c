#include "train/loop/speedometer.h"

#include "base/machine.h"

enum { SECONDS_BEFORE_JUDGING = 5, TOLERATED_PERCENT = 25 };

static void judge_loading(speedometer *s, double waited, reporter *report) {
    if (s->blamed_loading || s->seconds < SECONDS_BEFORE_JUDGING) return;
    double percent = 100 * (waited - s->waited_before_start) / s->seconds;
    s->blamed_loading = percent > TOLERATED_PERCENT;
    if (s->blamed_loading)
        report_notice(report,
                      "loading is the bottleneck: training waits for photos %.0f%% of the time; "
                      "smaller copies of them, a faster disk or more cores would help",
                      percent);
}

void speedometer_count(speedometer *s, int64_t samples, double waited, reporter *report) {
    double now = machine_seconds();
    if (!s->started) {
        *s = (speedometer){.started = true, .start = now, .waited_before_start = waited};
        return;
    }
    s->samples += (double)samples;
    s->seconds = now - s->start;
    judge_loading(s, waited, report);
}

void speedometer_leave_out(speedometer *s, double seconds) {
    s->start += seconds;
}

double speedometer_rate(const speedometer *s) {
    return s->seconds > 0 ? s->samples / s->seconds : 0;
}
