#include "train/weights/name_sample.h"

#include "base/text.h"

enum { MAX_NAMES_LISTED = 8 };

void name_sample_add(name_sample *names, const char *name) {
    if (names->count < MAX_NAMES_LISTED)
        strbuf_format(&names->text, "%s%s", names->count ? ", " : "", show_text(name).text);
    if (names->count++ == MAX_NAMES_LISTED) strbuf_format(&names->text, "...");
}

void name_samples_report(const char *path, size_t taken, const name_sample *lacking,
                         const name_sample *unused, reporter *report) {
    report_notice(report, "starting from %zu tensor%s of %s", taken, taken == 1 ? "" : "s", path);
    if (lacking->count > 0)
        report_warning(report, "%zu %s anew, as %s lacks %s: %s", lacking->count,
                       lacking->count == 1 ? "tensor starts" : "tensors start", path,
                       lacking->count == 1 ? "it" : "them", strbuf_text(&lacking->text));
    if (unused->count > 0)
        report_notice(report, "%zu tensor%s of %s %s not in the model: %s", unused->count,
                      unused->count == 1 ? "" : "s", path, unused->count == 1 ? "is" : "are",
                      strbuf_text(&unused->text));
}
