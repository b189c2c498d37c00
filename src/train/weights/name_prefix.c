#include "train/weights/name_prefix.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { LONGEST_PREFIX = 200 };

typedef LIST(const char *) prefix_list;

/* Lists each prefix, the empty one included, once for each of the store's names that follows it. */
static void find_candidates(arena *a, const safetensors *file, const keel_store *store,
                            prefix_list *found) {
    for (size_t i = 0; i < file->count; i++) {
        const char *name = file->tensors[i].name;
        for (int length = 0; length <= LONGEST_PREFIX && name[length]; length++)
            if ((length == 0 || name[length - 1] == '.') && store_find(store, name + length))
                (void)LIST_PUSH(a, found, arena_format(a, "%.*s", length, name));
    }
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The first of the commonest, and in `rival` another that is as common, or NULL. */
static const char *commonest(prefix_list *prefixes, const char **rival) {
    const char *best = "";
    size_t most = 0;
    *rival = NULL;
    if (prefixes->count > 0)
        qsort(prefixes->items, prefixes->count, sizeof *prefixes->items, compare_texts);
    for (size_t first = 0, end = 0; first < prefixes->count; first = end) {
        const char *prefix = prefixes->items[first];
        while (end < prefixes->count && strcmp(prefixes->items[end], prefix) == 0) end++;
        if (end - first == most) *rival = prefix;
        if (end - first <= most) continue;
        most = end - first;
        best = prefix;
        *rival = NULL;
    }
    return best;
}

static keel_status narrow(arena *a, safetensors *file, const keel_store *store, reporter *report,
                          keel_error *error) {
    prefix_list candidates = {0};
    find_candidates(a, file, store, &candidates);
    if (a->failed) return fail_memory(error);
    const char *rival = NULL, *prefix = commonest(&candidates, &rival);
    if (!*prefix) return KEEL_OK;
    if (rival)
        return fail(error, KEEL_EINPUT,
                    "%s has the model's names both after '%s' and after '%s'; save just the "
                    "network that you mean",
                    file->path, show_text(prefix).text, show_text(rival).text);
    size_t all = file->count;
    safetensors_narrow(file, prefix);
    report_notice(report, "of the %zu tensors in %s, using the %zu whose names start with '%s'",
                  all, file->path, file->count, show_text(prefix).text);
    return KEEL_OK;
}

keel_status drop_name_prefix(safetensors *file, const keel_store *store, reporter *report,
                             keel_error *error) {
    arena scratch = {0};
    keel_status status = narrow(&scratch, file, store, report, error);
    arena_free(&scratch);
    return status;
}
