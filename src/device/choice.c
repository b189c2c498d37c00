#include "device/choice.h"

#include <string.h>

#include "base/machine.h"
#include "device/cards.h"
#include "device/cpu/cpu.h"
#include "device/gpu/gpu.h"
#include "device/ref.h"
#include "device/vendor/onednn.h"
#include "device/vendor/vendor.h"

typedef enum device_kind { DEVICE_CPU, DEVICE_REF, DEVICE_CARD } device_kind;

typedef struct wanted_device {
    device_kind kind;
    card_place card;
    int sharers; /* of the card: ranks, and mentions in the list */
} wanted_device;

typedef struct wish_list {
    wanted_device at[MAX_DEVICES];
    int count;
    bool automatic;
} wish_list;

/* ---- From names to devices ---- */

typedef struct name_range {
    const char *start;
    int length;
} name_range;

static bool is_named(name_range name, const char *wanted) {
    return strlen(wanted) == (size_t)name.length &&
           strncmp(name.start, wanted, strlen(wanted)) == 0;
}

static keel_status find_card(driver_cards *d, int index, wanted_device *w, keel_error *error) {
    const char *driver = d->driver->name;
    if (cards_list(d) == 0)
        return fail(error, KEEL_EDEVICE, "%s:%d cannot be used: %s", driver, index, d->absence);
    if (index >= d->count)
        return fail(
            error, KEEL_EINPUT,
            "there is no device \"%s:%d\"; the last is %s:%d, and `keel devices` lists them",
            driver, index, driver, d->count - 1);
    *w = (wanted_device){DEVICE_CARD, {d, index}, 1};
    return KEEL_OK;
}

static keel_status find_named(card_inventory *inventory, name_range name, wanted_device *w,
                              keel_error *error) {
    *w = (wanted_device){.kind = is_named(name, "ref") ? DEVICE_REF : DEVICE_CPU};
    if (is_named(name, "cpu") || is_named(name, "ref")) return KEEL_OK;
    FOR_EACH (driver_cards, d, inventory->of, DRIVER_COUNT)
        for (int index = 0; index < MAX_CARDS; index++)
            if (is_named(name, gpu_name(d->driver, index).text))
                return find_card(d, index, w, error);
    return fail(
        error, KEEL_EINPUT,
        "there is no device \"%.*s\"; choose auto, or a list of cpu, cuda:N, opencl:N and ref",
        name.length, name.start);
}

static keel_status find_listed(card_inventory *inventory, const char *list, wish_list *wishes,
                               keel_error *error) {
    for (; wishes->count < MAX_DEVICES; list++) {
        name_range name = {list, (int)strcspn(list, ",")};
        TRY(find_named(inventory, name, &wishes->at[wishes->count++], error));
        list += name.length;
        if (*list == '\0') return KEEL_OK;
    }
    return fail(error, KEEL_EINPUT, "at most %d devices can be listed", MAX_DEVICES);
}

static void find_automatic(card_inventory *inventory, wish_list *wishes) {
    card_place places[MAX_ALL_CARDS];
    wishes->count = min_int(cards_automatic(inventory, places), MAX_DEVICES);
    for (int i = 0; i < wishes->count; i++)
        wishes->at[i] = (wanted_device){DEVICE_CARD, places[i], 1};
}

/* ---- Sharing a machine among its ranks ---- */

static int count_of_kind(const wish_list *wishes, device_kind kind) {
    int count = 0;
    for (int i = 0; i < wishes->count; i++) count += wishes->at[i].kind == kind;
    return count;
}

/* Cards are dealt round the ranks until every card has a rank, and every rank a card. */
static bool is_dealt(int card, int cards, int rank, int ranks) {
    return cards >= ranks ? card % ranks == rank : rank % cards == card;
}

static int count_sharers(const wish_list *all, card_place place, int ranks) {
    int cards = count_of_kind(all, DEVICE_CARD), card = 0, sharers = 0;
    FOR_EACH (const wanted_device, w, all->at, all->count) {
        if (w->kind != DEVICE_CARD) continue;
        if (w->card.among == place.among && w->card.index == place.index)
            for (int rank = 0; rank < ranks; rank++) sharers += is_dealt(card, cards, rank, ranks);
        card++;
    }
    return sharers;
}

/* A rank keeps every device that is not a card. */
static wish_list deal(const wish_list *all, int rank, int ranks) {
    wish_list own = {.automatic = all->automatic};
    int cards = count_of_kind(all, DEVICE_CARD), card = 0;
    FOR_EACH (const wanted_device, w, all->at, all->count) {
        if (w->kind == DEVICE_CARD && !is_dealt(card++, cards, rank, ranks)) continue;
        own.at[own.count] = *w;
        own.at[own.count++].sharers = count_sharers(all, w->card, ranks);
    }
    return own;
}

/* ---- Opening ---- */

static int threads_for(const device_request *request, int cpus) {
    if (request->threads > 0) return request->threads;
    return max_int(1, (request->cores > 0 ? request->cores : machine_cores()) / cpus);
}

/* "auto" passes over a card that proves inexact. One that fails is not to be missed in silence. */
static keel_status add_card(const wanted_device *w, bool automatic, device_set *set,
                            keel_error *error) {
    device *d;
    bool inexact;
    keel_error failure;
    keel_status status = card_open(w->card, &d, &inexact, &failure);
    if (status == KEEL_OK) {
        d->free_bytes /= (uint64_t)w->sharers;
        set->at[set->count++] = d;
    }
    if (status == KEEL_OK || (automatic && inexact)) return KEEL_OK;
    return fail(error, status, "%s%s", failure.message,
                automatic ? "\nTo do without it, name the devices to use, such as cpu." : "");
}

static keel_status add_host_device(device_kind kind, int threads, device_set *set,
                                   keel_error *error) {
    device **d = &set->at[set->count];
    TRY(kind == DEVICE_CPU ? cpu_open(threads, d, error) : ref_open(d, error));
    set->count++;
    return KEEL_OK;
}

/* Only the CPU has a vendor's library. */
static keel_status open_with_vendor(const device_request *request, const wish_list *all,
                                    device_set *set, keel_error *error) {
    if (count_of_kind(all, DEVICE_CPU) < all->count)
        return fail(error, KEEL_EINPUT, "--engine vendor runs on cpu alone, and --device is %s",
                    request->names);
    for (int cpus = max_int(1, all->count); set->count < cpus; set->count++) {
        vendor_library *library;
        TRY(onednn_open(threads_for(request, cpus), &library, error));
        TRY(vendor_open(library, &set->at[set->count], error));
    }
    return KEEL_OK;
}

static keel_status open_all(const device_request *request, const wish_list *own, device_set *set,
                            keel_error *error) {
    int threads = threads_for(request, max_int(1, count_of_kind(own, DEVICE_CPU)));
    FOR_EACH (const wanted_device, w, own->at, own->count)
        TRY(w->kind == DEVICE_CARD ? add_card(w, own->automatic, set, error)
                                   : add_host_device(w->kind, threads, set, error));
    return set->count > 0 ? KEEL_OK : add_host_device(DEVICE_CPU, threads, set, error);
}

keel_status devices_open(const device_request *request, device_set *set, keel_error *error) {
    *set = (device_set){0};
    if (request->threads < 0 || request->threads > MAX_THREADS)
        return fail(error, KEEL_EINPUT, "%d threads were asked for; 1 to %d can be used",
                    request->threads, MAX_THREADS);
    card_inventory inventory;
    cards_begin(&inventory);
    wish_list all = {.automatic = !request->names || strcmp(request->names, "auto") == 0};
    bool is_own = request->engine == ENGINE_OWN;
    if (!all.automatic)
        TRY(find_listed(&inventory, request->names, &all, error));
    else if (is_own)
        find_automatic(&inventory, &all);
    wish_list own = deal(&all, request->local_rank, max_int(1, request->local_ranks));
    keel_status status =
        is_own ? open_all(request, &own, set, error) : open_with_vendor(request, &all, set, error);
    if (status != KEEL_OK) devices_close(set);
    return status;
}

void devices_close(device_set *set) {
    for (int i = 0; i < set->count; i++) set->at[i]->calls->close(set->at[i]);
    set->count = 0;
}
