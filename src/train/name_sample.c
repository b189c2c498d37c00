#include "train/name_sample.h"

#include "base/text.h"

enum { MAX_NAMES_LISTED = 8 };

void name_sample_add(name_sample *names, const char *name) {
    if (names->count < MAX_NAMES_LISTED)
        strbuf_format(&names->text, "%s%s", names->count ? ", " : "", show_text(name).text);
    if (names->count++ == MAX_NAMES_LISTED) strbuf_format(&names->text, "...");
}

void name_samples_report(const char *path, size_t taken, const name_sample *lacking,
                         const name_sample *unused, reporter *report) {
    report_notice(report, "starting from %zu tensors of %s", taken, path);
    if (lacking->count > 0)
        report_warning(report, "%zu tensors start anew, as %s lacks them: %s", lacking->count, path,
                       strbuf_text(&lacking->text));
    if (unused->count > 0)
        report_notice(report, "%zu tensors of %s are not in the model: %s", unused->count, path,
                      strbuf_text(&unused->text));
}
