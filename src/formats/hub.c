#include "formats/hub.h"

#include <string.h>

#include "base/child.h"
#include "base/machine.h"
#include "base/text.h"
#include "formats/hub_cache.h"

enum { WAIT_MILLISECONDS = 200, QUOTED_LINES = 6, MIB = 1 << 20 };

/* The client colours its words even for a pipe. */
static void append_uncoloured(strbuf *plain, const char *line) {
    while (*line) {
        if (line[0] == '\033' && line[1] == '[') {
            line += 2 + strspn(line + 2, "0123456789;");
            line += *line != '\0';
        } else {
            strbuf_format(plain, "%s", text_take_character(&line).text);
        }
    }
}

/* Appends the last lines that the client wrote. Those of its progress bars end in CR. */
static void quote_client(keel_error *error, char *rest) {
    const char *lines[QUOTED_LINES];
    size_t count = 0;
    while (rest) {
        const char *line = strsep(&rest, "\r\n");
        if (*line) lines[count++ % QUOTED_LINES] = line;
    }
    strbuf plain = {0};
    for (size_t i = count > QUOTED_LINES ? count - QUOTED_LINES : 0; i < count; i++) {
        strbuf_format(&plain, "\n  ");
        append_uncoloured(&plain, lines[i % QUOTED_LINES]);
    }
    error_append(error, "%s", strbuf_text(&plain));
    strbuf_free(&plain);
}

static void await_client(child *client, const char *folder, reporter *report) {
    int64_t before = hub_cached_bytes(folder);
    while (client->is_running && !report->stop_wanted) {
        child_wait(client, WAIT_MILLISECONDS);
        report_event(report,
                     &(keel_event){.kind = KEEL_EVENT_PROGRESS,
                                   .text = "MiB downloaded",
                                   .done = max_i64(hub_cached_bytes(folder) - before, 0) / MIB,
                                   .seconds_left = -1});
    }
    child_stop(client);
}

/* A failure's message is a clause that says why. */
static keel_status download(const char *repository, const char *folder, reporter *report,
                            keel_error *error) {
    static const char *const names[] = {"hf", "huggingface-cli"};
    if (hub_is_offline()) return fail(error, KEEL_EINPUT, "HF_HUB_OFFLINE forbids a download");
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *command[] = {names[i], "download", repository, HUB_WEIGHTS, HUB_CONFIG, NULL};
        child client;
        TRY(child_start(&client, command, error));
        if (!client.is_running) continue;
        report_notice(report, "downloading %s with %s, into %s", repository, names[i], folder);
        await_client(&client, folder, report);
        if (client.succeeded) return KEEL_OK;
        error_set(error, KEEL_ESYSTEM, "`%s download` failed:", names[i]);
        quote_client(error, client.tail);
        return KEEL_ESYSTEM;
    }
    return fail(error, KEEL_EINPUT,
                "the client that downloads it, hf, is not on PATH\n"
                "`pip install huggingface_hub` installs that");
}

static keel_status fail_missing(const char *repository, const char *folder, const keel_error *why,
                                keel_error *error) {
    if (why->status == KEEL_OK)
        return fail(error, KEEL_EINPUT,
                    "%s has no " HUB_WEIGHTS ": the download left none in %s. Keel reads no other "
                    "format from the hub",
                    repository, folder);
    const char *host = machine_variable("HF_ENDPOINT");
    if (!host || !*host) host = "https://huggingface.co";
    return fail(error, why->status,
                "%s is not in the Hugging Face cache, and %s\n"
                "to do without the cache, save these two in a folder and give that to --weights:\n"
                "  %s/%s/resolve/main/" HUB_WEIGHTS "\n  %s/%s/resolve/main/" HUB_CONFIG,
                repository, why->message, host, repository, host, repository);
}

keel_status hub_fetch(arena *a, const char *repository, reporter *report, const char **path,
                      keel_error *error) {
    if (!hub_is_repository_name(repository))
        return fail(error, KEEL_EINPUT,
                    "'%s' is not the name of a model on the hub, which is like "
                    "hf:timm/resnet50.a1_in1k",
                    show_text(repository).text);
    const char *folder = NULL;
    TRY(hub_cache_folder(a, repository, &folder, error));
    keel_error why = {0};
    /* timm itself leaves the weights in the cache without their configuration. */
    bool is_whole =
        hub_cached_file(a, folder, HUB_WEIGHTS) && hub_cached_file(a, folder, HUB_CONFIG);
    if (!is_whole) why.status = download(repository, folder, report, &why);
    if (report->stop_wanted)
        return fail(error, KEEL_ESTOPPED, "stopped while downloading %s", repository);

    *path = hub_cached_file(a, folder, HUB_WEIGHTS);
    bool has_config = hub_cached_file(a, folder, HUB_CONFIG) != NULL;
    if (a->failed) return fail_memory(error);
    if (!*path) return fail_missing(repository, folder, &why, error);
    if (!has_config)
        report_warning(report,
                       "the cache has no " HUB_CONFIG
                       " for %s, so photos are prepared in the usual "
                       "way for ImageNet, which may not be how these weights were trained",
                       repository);
    return KEEL_OK;
}
