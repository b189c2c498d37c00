#include "device/gpu/source.h"

#include <string.h>

static const char directive[] = "#include ";

/* NULL for a header that only the host's branch of an #if wants. */
static const kernel_file *file_named(const char *quoted) {
    for (const kernel_file *f = kernel_files; f->path; f++) {
        size_t length = strlen(f->path);
        if (strncmp(quoted + 1, f->path, length) == 0 && quoted[1 + length] == '"') return f;
    }
    return NULL;
}

/* The files that are in the source so far. */
typedef struct included {
    const kernel_file *files[64];
    size_t count;
} included;

static bool is_new(included *seen, const kernel_file *f) {
    for (size_t i = 0; i < seen->count; i++)
        if (seen->files[i] == f) return false;
    if (seen->count == COUNT(seen->files)) return false;
    seen->files[seen->count++] = f;
    return true;
}

static void expand(strbuf *source, const char *text, included *seen) {
    while (*text) {
        size_t length = strcspn(text, "\n");
        length += text[length] == '\n';
        if (strncmp(text, directive, strlen(directive)) == 0) {
            const kernel_file *f = file_named(text + strlen(directive));
            if (f && is_new(seen, f)) expand(source, f->text, seen);
        } else {
            strbuf_append(source, text, length);
        }
        text += length;
    }
}

void source_assemble(strbuf *source, const char *preamble, const char *text) {
    strbuf_format(source, "%s\n#define KEEL_GPU\n", preamble);
    expand(source, text, &(included){0});
}
