#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "train/loop/stopping.h"
#include "train/report/chart.h"
#include "train/report/html.h"
#include "train/report/page.h"

enum { RATE_SAMPLES = 120 };

typedef struct page_top {
    strbuf *html;
    const job *job;
    const progress *done;
    const curve *curves;
    page_ending end;
} page_top;

typedef struct metric_words {
    const char *name, *in_sentence, *title;
} metric_words;

static metric_words words_for(const char *name) {
    static const metric_words known[] = {{"accuracy", "accuracy", "Accuracy"},
                                         {"rmse", "RMSE", "RMSE"},
                                         {"map", "mAP", "mAP"},
                                         {"miou", "mIoU", "mIoU"}};
    for (size_t i = 0; i < COUNT(known); i++)
        if (strcmp(name, known[i].name) == 0) return known[i];
    return (metric_words){name, name, name};
}

/* ---- The heading ---- */

static const char *state_of(const page_top *p) {
    ending why = ending_of(&p->job->recipe, p->done);
    if (p->end.message) return p->end.was_stopped ? "paused" : "failed";
    if (why != NOT_ENDED) return why == ENDED_AS_PLANNED ? "finished" : "finished early";
    return p->end.fingerprint ? "paused" : "in progress";
}

static void write_heading(const page_top *p, const char *folder) {
    const job *j = p->job;
    html_put(p->html,
             "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
             "<meta name=viewport content=\"width=device-width,initial-scale=1\">\n"
             "<meta http-equiv=Content-Security-Policy "
             "content=\"default-src 'none';img-src data:;style-src 'unsafe-inline'\">\n<title>");
    html_text(p->html, show_text(folder).text);
    html_put(p->html, " - Keel</title>\n");
    write_style(p->html);
    html_put(p->html, "<main>\n<header><h1>");
    html_name(p->html, folder);
    strbuf_format(p->html, "</h1><b id=state class=\"%s\">%s</b><p>", state_of(p), state_of(p));
    html_name(p->html, j->recipe.model.name);
    strbuf_format(p->html, " model for %s &middot; %s parameters &middot; %s training samples",
                  j->net.task->name, show_count(job_parameters(j)).text,
                  show_count((int64_t)j->data->train.count).text);
    if (p->end.fingerprint)
        strbuf_format(p->html, " &middot; fingerprint <code>%s</code>", p->end.fingerprint);
    html_put(p->html, "</p></header>\n");
    if (!p->end.message) return;
    strbuf_format(p->html, "<pre id=message class=%s>", state_of(p));
    html_text(p->html, p->end.message);
    html_put(p->html, "</pre>\n");
}

/* ---- The scores ---- */

static void begin_tile(strbuf *html, const char *before, const char *name, double value) {
    strbuf_format(html, "<section><h3>%s%s</h3><strong>%#.4g</strong><p>", before, name, value);
}

static void write_epoch_tile(const page_top *p) {
    int64_t planned = p->job->recipe.schedule.epochs;
    strbuf_format(p->html, "<section><h3>Epoch</h3><strong>%s <small>of %s</small></strong>",
                  show_count(p->done->epochs).text, show_count(planned).text);
    strbuf_format(p->html, "<p>%s step%s</p></section>\n", show_count(p->done->steps).text,
                  p->done->steps == 1 ? "" : "s");
}

static void write_tiles(const page_top *p) {
    const task *t = p->job->net.task;
    const progress *done = p->done;
    const char *metric = words_for(t->scoring.metric_name).in_sentence;
    html_put(p->html, "<div class=tiles>\n");
    write_epoch_tile(p);
    if (done->steps > 0) {
        begin_tile(p->html, "Training ", "loss", mean_loss(done->train));
        if (t->training.metric)
            strbuf_format(p->html, "%s %#.4g", words_for(t->training.metric_name).in_sentence,
                          t->training.metric(&p->job->data->schema, done->train));
        html_put(p->html, "</p></section>\n");
    }
    if (done->val.samples > 0) {
        begin_tile(p->html, "Validation ", metric, done->val.metric);
        strbuf_format(p->html, "loss %#.4g</p></section>\n", done->val.loss);
    }
    if (done->best_epoch > 0) {
        begin_tile(p->html, "Best ", metric, done->best.metric);
        strbuf_format(p->html, "after epoch %s</p></section>\n", show_count(done->best_epoch).text);
    }
    html_put(p->html, "</div>\n");
}

/* ---- The curves ---- */

static double epochs_begun(const page_top *p) {
    return (double)p->done->steps / (double)job_steps_per_epoch(p->job);
}

static void write_loss(const page_top *p) {
    line_chart chart = {.title = "Loss",
                        .lines = {{"train", {"training"}, &p->curves[MEASURE_TRAIN_LOSS]},
                                  {"val", {"validation"}, &p->curves[MEASURE_VAL_LOSS]}},
                        .epochs = epochs_begun(p)};
    chart_lines(p->html, &chart);
}

/* Training may have another metric than validation, or none. */
static void write_metric(const page_top *p) {
    const task *t = p->job->net.task;
    const char *trained = t->training.metric_name;
    const char *name = p->job->data->val.count > 0 ? t->scoring.metric_name : trained;
    if (!name) return;
    line_chart chart = {.title = words_for(name).title,
                        .lines = {{"train", {"training"}, &p->curves[MEASURE_TRAIN_METRIC]},
                                  {"val", {"validation"}, &p->curves[MEASURE_VAL_METRIC]}},
                        .epochs = epochs_begun(p),
                        .is_linear = t->scoring.higher_is_better,
                        .best = {(double)p->done->best_epoch, p->done->best.metric}};
    if (trained && strcmp(trained, name) != 0)
        (void)snprintf(chart.lines[0].name.text, sizeof(short_text), "training %s", trained);
    chart_lines(p->html, &chart);
}

/* From the schedule, which also shows what happens within an epoch. */
static void write_rate(const page_top *p) {
    int64_t steps = p->done->steps, steps_per_epoch = job_steps_per_epoch(p->job);
    int64_t samples = min_i64(steps, RATE_SAMPLES);
    curve rates = {0};
    for (int64_t i = 0; i < samples; i++) {
        int64_t step = i * (steps - 1) / max_i64(samples - 1, 1);
        curve_add(&rates,
                  (curve_point){(double)(step + 1) / (double)steps_per_epoch,
                                schedule_rate(&p->job->recipe.schedule, step, steps_per_epoch)});
    }
    line_chart chart = {.title = "Learning rate",
                        .lines = {{"rate", {""}, &rates}},
                        .epochs = epochs_begun(p),
                        .is_linear = true,
                        .starts_at_zero = true};
    chart_lines(p->html, &chart);
}

void write_page_top(strbuf *html, const job *j, const char *folder, const progress *done,
                    const curve curves[MEASURES], page_ending end) {
    page_top p = {html, j, done, curves, end};
    write_heading(&p, folder);
    write_tiles(&p);
    if (done->epochs == 0) return;
    html_put(html, "<div class=charts>\n");
    write_loss(&p);
    write_metric(&p);
    write_rate(&p);
    html_put(html, "</div>\n");
}
