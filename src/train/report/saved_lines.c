#include "train/report/saved_lines.h"

#include "base/files.h"
#include "base/text.h"

static keel_status unless_damage(keel_status status) {
    return status == KEEL_EINPUT ? KEEL_OK : status;
}

static keel_status visit_all(text_reader *reader, line_visitor visit, void *context,
                             keel_error *error) {
    for (;;) {
        text_line line;
        keel_status status = text_next_line(reader, &line, error);
        if (status != KEEL_OK || !line.text) return unless_damage(status);
        if (!line.fault) TRY(visit(context, line.text, error));
    }
}

keel_status visit_saved_lines(const char *path, line_visitor visit, void *context,
                              keel_error *error) {
    if (path_kind_of(path) != PATH_FILE) return KEEL_OK;
    byte_source *source = NULL;
    text_reader *reader = NULL;
    keel_status status = source_open(path, &source, error);
    if (status == KEEL_OK) status = text_open(source, &reader, error);
    status = status == KEEL_OK ? visit_all(reader, visit, context, error) : unless_damage(status);
    text_close(reader);
    source_close(source);
    return status;
}
