/* write_manual man|bash TEMPLATE OUTPUT: copies the template, with the tables at its marker. */
#include <stdio.h>
#include <string.h>

#include "base/files.h"
#include "base/text.h"
#include "manual/manual.h"

enum { MOST_TEMPLATE_BYTES = 1 << 16 };

static const char marker[] = "%TABLES%\n";

static keel_status fill(arena *a, const char *kind, const char *path, strbuf *text,
                        keel_error *error) {
    char *template = NULL;
    TRY(text_read_file(a, path, MOST_TEMPLATE_BYTES, &template, error));
    const char *place = strstr(template, marker);
    if (!place) return fail(error, KEEL_EINPUT, "%s has no marker for the tables", path);
    strbuf_append(text, template, (size_t)(place - template));
    if (strcmp(kind, "man") == 0)
        man_page_append(a, text);
    else
        completion_append(a, text);
    strbuf_format(text, "%s", place + strlen(marker));
    return a->failed || text->failed ? fail_memory(error) : KEEL_OK;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        (void)fputs("usage: write_manual man|bash TEMPLATE OUTPUT\n", stderr);
        return KEEL_EINPUT;
    }
    arena memory = {0};
    strbuf text = {0};
    keel_error error;
    keel_status status = fill(&memory, argv[1], argv[2], &text, &error);
    if (status == KEEL_OK) status = file_replace(argv[3], text.data, text.length, &error);
    if (status != KEEL_OK) (void)fprintf(stderr, "write_manual: %s\n", error.message);
    strbuf_free(&text);
    arena_free(&memory);
    return (int)status;
}
