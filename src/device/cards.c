#include "device/cards.h"

#include <stdio.h>
#include <string.h>

#include "device/gpu/gpu.h"
#include "device/proof.h"

void cards_begin(card_inventory *inventory) {
    *inventory = (card_inventory){{{.driver = &cuda_driver}, {.driver = &opencl_driver}}};
}

int cards_list(driver_cards *d) {
    keel_error error;
    if (!d->is_listed && d->driver->list(d->cards, &d->count, &error) != KEEL_OK) {
        d->count = 0;
        (void)snprintf(d->absence, sizeof d->absence, "%.500s", error.message);
    }
    d->is_listed = true;
    return d->count;
}

static const gpu_card *card_at(card_place place) {
    return &place.among->cards[place.index];
}

static bool has_uuid(const gpu_card *card) {
    static const uint8_t unknown[sizeof card->uuid];
    return memcmp(card->uuid, unknown, sizeof unknown) != 0;
}

/* Without a UUID, a model that an earlier driver has is taken for the same card. */
static bool is_same_card(card_place a, card_place b) {
    const gpu_card *x = card_at(a), *y = card_at(b);
    if (has_uuid(x) && has_uuid(y)) return memcmp(x->uuid, y->uuid, sizeof x->uuid) == 0;
    return a.among != b.among && strcmp(x->model.text, y->model.text) == 0;
}

int cards_automatic(card_inventory *inventory, card_place places[MAX_ALL_CARDS]) {
    int count = 0;
    FOR_EACH (driver_cards, d, inventory->of, DRIVER_COUNT) {
        if (d->driver->may_have_gpu && !d->driver->may_have_gpu()) continue;
        for (int index = 0; index < cards_list(d); index++) {
            card_place place = {d, index};
            bool wanted = card_at(place)->is_gpu && !*card_at(place)->inexact.text;
            for (int i = 0; wanted && i < count; i++) wanted = !is_same_card(places[i], place);
            if (wanted) places[count++] = place;
        }
    }
    return count;
}

keel_status card_open(card_place place, device **d, bool *inexact, keel_error *error) {
    const gpu_driver *driver = place.among->driver;
    const gpu_card *card = card_at(place);
    *inexact = *card->inexact.text != '\0';
    if (*inexact)
        return fail(error, KEEL_EDEVICE, "%s is inexact: %s", gpu_name(driver, place.index).text,
                    card->inexact.text);
    TRY(gpu_open(driver, place.index, card, d, error));
    keel_status status = device_prove(*d, inexact, error);
    if (status != KEEL_OK) (*d)->calls->close(*d);
    return status;
}
