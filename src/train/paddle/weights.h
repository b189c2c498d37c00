/* --weights from Paddle's files. Their names are not Keel's, so layers are paired by kind and
 * order, and every shape in the body must then agree. */
#ifndef KEEL_TRAIN_PADDLE_WEIGHTS_H
#define KEEL_TRAIN_PADDLE_WEIGHTS_H

#include "base/report.h"
#include "formats/paddle/layers.h"
#include "image/settings.h"
#include "models/model.h"
#include "run/store.h"

typedef struct network network;

/* How one of the store's tensors is made of Paddle's. */
typedef struct transfer {
    const state_spec *spec;
    const paddle_tensor *from; /* NULL for zeros */
    bool transposed;
    const paddle_tensor *less; /* a bias that a running mean absorbs, or NULL */
    /* Unless this is 0, `from` has the box offsets of so many priors, and `scores` has their
     * scores, or is NULL if those start anew. Keel has them side by side. */
    int64_t priors;
    const paddle_tensor *scores;
} transfer;

/* {0} is closed. */
typedef struct paddle_weights {
    const char *path;
    paddle_model model; /* of a bare folder, just the parameters */
    paddle_layers layers;
    image_preparation preparation; /* a guess */
    LIST(transfer) transfers;
} paddle_weights;

/* `source` holds something of Paddle's: see paddle_holding_of(). Close after a failure too. */
keel_status paddle_weights_open(paddle_weights *w, const char *source, reporter *report,
                                keel_error *error);
/* What they hold until they are closed. */
uint64_t paddle_weights_bytes(const paddle_weights *w);
/* Chooses what the network gets, and reports what is left out on either side. */
keel_status paddle_weights_match(paddle_weights *w, const network *n, const model *m,
                                 keel_error *error);
keel_status paddle_weights_load(const paddle_weights *w, keel_store *store, keel_error *error);
void paddle_weights_close(paddle_weights *w);

#endif
