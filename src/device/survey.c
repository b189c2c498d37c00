#include "device/survey.h"

#include "base/machine.h"
#include "device/cards.h"
#include "device/cpu/cpu.h"
#include "device/gpu/gpu.h"
#include "device/vendor/onednn_api.h"

static surveyed_device survey_cpu(arena *a) {
    surveyed_device s = {"cpu", "cpu", .free_bytes = machine_free_memory()};
    keel_error error;
    device *d;
    if (cpu_open(machine_cores(), &d, &error) == KEEL_OK) {
        s.description = arena_text(a, d->description.text);
        d->calls->close(d);
    } else {
        s.problem = arena_text(a, error.message);
    }
    return s;
}

static void survey_vendor(arena *a, surveyed_device *cpu, device_survey *survey) {
    onednn_api api;
    keel_error absence;
    if (onednn_load(&api, &absence) == KEEL_OK)
        cpu->vendor = arena_text(a, api.name.text);
    else
        (void)LIST_PUSH(a, &survey->absent,
                        (absent_driver){"onednn", arena_text(a, absence.message)});
}

static surveyed_device survey_card(arena *a, card_place place, bool is_candidate) {
    const gpu_driver *driver = place.among->driver;
    const gpu_card *card = &place.among->cards[place.index];
    surveyed_device s = {arena_text(a, gpu_name(driver, place.index).text),
                         arena_text(a, gpu_description(driver, place.index, card).text),
                         .has_own_memory = card->has_own_memory, .total_bytes = card->total_bytes};
    keel_error error;
    device *d;
    bool inexact;
    if (card_open(place, &d, &inexact, &error) == KEEL_OK) {
        s.free_bytes = d->has_own_memory ? d->free_bytes : machine_free_memory();
        d->calls->close(d);
    } else {
        s.problem = arena_text(a, error.message);
    }
    s.automatic = is_candidate && !inexact;
    return s;
}

static bool is_among(card_place place, const card_place *places, int count) {
    for (int i = 0; i < count; i++)
        if (places[i].among == place.among && places[i].index == place.index) return true;
    return false;
}

keel_status devices_survey(arena *a, device_survey *survey, keel_error *error) {
    *survey = (device_survey){0};
    if (!LIST_PUSH(a, &survey->devices, survey_cpu(a))) return fail_memory(error);
    /* Before any driver, which might bring an older C++ library than oneDNN's. */
    survey_vendor(a, survey->devices.items, survey);
    card_inventory inventory;
    card_place candidates[MAX_ALL_CARDS];
    cards_begin(&inventory);
    int candidate_count = cards_automatic(&inventory, candidates);
    bool takes_a_card = false;
    FOR_EACH (driver_cards, d, inventory.of, DRIVER_COUNT) {
        if (cards_list(d) == 0)
            (void)LIST_PUSH(a, &survey->absent,
                            (absent_driver){d->driver->name, arena_text(a, d->absence)});
        for (card_place place = {d, 0}; place.index < d->count; place.index++) {
            surveyed_device s = survey_card(a, place, is_among(place, candidates, candidate_count));
            takes_a_card |= s.automatic;
            (void)LIST_PUSH(a, &survey->devices, s);
        }
    }
    survey->devices.items[0].automatic = !takes_a_card;
    return a->failed ? fail_memory(error) : KEEL_OK;
}
