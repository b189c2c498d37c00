/* The heads that answer for each place in a photo. They read the body at several resolutions, and
 * hold every layer that a classifier with the same body lacks. */
#ifndef KEEL_MODELS_HEADS_H
#define KEEL_MODELS_HEADS_H

#include "models/layers.h"

/* The part of a head that gives its answers. */
#define HEAD_OUTPUT "out"

/* The lists live in the graph's memory. */
struct head_site {
    keel_tensor *input; /* of the network */
    /* The feature maps, finest first: what each layer with a stride was given, unless that is the
     * network's input, and what the body ends with. Inner names count them from 1. */
    LIST(keel_tensor *) maps;
    LIST(prior_map) priors; /* a detector leaves one here for each map that it answers on */
};

/* SSD: extra blocks add coarser maps, and a convolution on each of the last maps answers for its
 * priors. A feature pyramid may come between. Gives [N, priors, units]. */
keel_tensor *build_ssd_head(keel_graph *g, const layer *l, head_site *site);
/* U-Net: each step enlarges its input to the next finer map, joins the two and convolves them. The
 * answers are enlarged the rest of the way. Gives [N, H, W, units]. */
keel_tensor *build_decoder_head(keel_graph *g, const layer *l, head_site *site);

#endif
