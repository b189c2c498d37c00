/* The cards of all drivers. A driver is not loaded until its cards are asked for. */
#ifndef KEEL_DEVICE_CARDS_H
#define KEEL_DEVICE_CARDS_H

#include "device/device.h"
#include "device/gpu/driver.h"

enum { DRIVER_COUNT = 2, MAX_ALL_CARDS = DRIVER_COUNT * MAX_CARDS };

typedef struct driver_cards {
    const gpu_driver *driver;
    bool is_listed;
    char absence[512]; /* why it has none */
    int count;
    gpu_card cards[MAX_CARDS];
} driver_cards;

/* The first driver is preferred for a card that both see. */
typedef struct card_inventory {
    driver_cards of[DRIVER_COUNT];
} card_inventory;

typedef struct card_place {
    const driver_cards *among;
    int index;
} card_place;

void cards_begin(card_inventory *inventory);
/* Returns how many the driver has. */
int cards_list(driver_cards *d);

/* What "auto" means: the real GPUs that claim to be exact, each once. Returns how many. */
int cards_automatic(card_inventory *inventory, card_place places[MAX_ALL_CARDS]);

/* Opens a card and proves it. `inexact` tells wrong bits, claimed or found, from other failures. */
keel_status card_open(card_place place, device **d, bool *inexact, keel_error *error);

#endif
