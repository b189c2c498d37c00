#include <string.h>

#include "base/text.h"
#include "device/survey.h"
#include "train/verbs/output.h"
#include "train/verbs/verbs.h"

static keel_status survey_machine(arena *a, device_survey *survey, keel_error *error) {
    TRY(devices_survey(a, survey, error));
    keel_error absence;
    if (cluster_check_library(&absence) != KEEL_OK)
        (void)LIST_PUSH(a, &survey->absent, (absent_driver){"mpi", arena_text(a, absence.message)});
    return a->failed ? fail_memory(error) : KEEL_OK;
}

static void format_memory(const surveyed_device *d, strbuf *text) {
    if (!d->has_own_memory)
        strbuf_format(text, "the host's");
    else
        strbuf_format(text, "%s", d->total_bytes > 0 ? show_bytes(d->total_bytes).text : "its own");
    if (d->free_bytes > 0) strbuf_format(text, ", %s free", show_bytes(d->free_bytes).text);
}

static void format_device(const surveyed_device *d, strbuf *text) {
    strbuf_format(text, "%s\n  memory   ", d->description);
    format_memory(d, text);
    strbuf_format(text, "\n  exact    %s%s\n", d->problem ? "no: " : "yes",
                  d->problem ? d->problem : "");
    strbuf_format(text, "  auto     %s\n", d->automatic ? "yes" : "no");
    if (d->vendor) strbuf_format(text, "  vendor   %s\n", d->vendor);
}

static keel_status print_survey(const device_survey *survey, reporter *report, keel_error *error) {
    strbuf text = {0};
    for (size_t i = 0; i < survey->devices.count; i++)
        format_device(&survey->devices.items[i], &text);
    for (size_t i = 0; i < survey->absent.count; i++)
        strbuf_format(&text, "%s is absent: %s\n", survey->absent.items[i].name,
                      survey->absent.items[i].reason);
    return output_text(report, &text, error);
}

/* A driver's words need not be UTF-8. */
static json_t *words_to_json(const char *text) {
    if (!text) return json_null();
    return json_string(text_is_utf8(text, strlen(text)) ? text : show_text(text).text);
}

static json_t *bytes_to_json(uint64_t bytes) {
    return bytes > 0 ? json_integer((json_int_t)bytes) : json_null();
}

static json_t *device_to_json(const surveyed_device *d) {
    // clang-format off
    return json_pack("{s:s, s:o, s:o, s:o, s:b, s:o, s:b, s:s?}",
                     "name", d->name,
                     "description", words_to_json(d->description),
                     "total_bytes", bytes_to_json(d->total_bytes),
                     "free_bytes", bytes_to_json(d->free_bytes),
                     "exact", !d->problem,
                     "problem", words_to_json(d->problem),
                     "auto", d->automatic,
                     "vendor", d->vendor);
    // clang-format on
}

static keel_status survey_to_json(const device_survey *survey, json_t **result, keel_error *error) {
    json_t *devices = json_array(), *absent = json_object();
    bool failed = false;
    for (size_t i = 0; i < survey->devices.count; i++)
        failed |= json_array_append_new(devices, device_to_json(&survey->devices.items[i])) != 0;
    for (size_t i = 0; i < survey->absent.count; i++) {
        const absent_driver *driver = &survey->absent.items[i];
        failed |= json_object_set_new(absent, driver->name, words_to_json(driver->reason)) != 0;
    }
    *result = json_pack("{s:o, s:o}", "devices", devices, "absent", absent);
    return *result && !failed ? KEEL_OK : fail_memory(error);
}

keel_status verb_devices(const options *o, reporter *report, json_t **result, keel_error *error) {
    arena memory = {0};
    device_survey survey = {0};
    keel_status status = survey_machine(&memory, &survey, error);
    if (status == KEEL_OK) status = survey_to_json(&survey, result, error);
    if (status == KEEL_OK && !o->json) status = print_survey(&survey, report, error);
    arena_free(&memory);
    return status;
}
