/* Keel: a neural-network training engine.
 *
 * A graph describes a network, a store holds its weights by name on a device, and a run executes
 * one against the other. keel_perform() does what the `keel` command does.
 *
 * The library never prints, aborts or exits. A call that can fail returns a status and describes
 * the failure in its last argument, which may be NULL. Initialise structs by field name.
 * In those named *_options, a field left at zero takes its default. A later release may append
 * fields: your source stays valid, and the library's version number says when to compile again. Use
 * each store, with its runs, from one thread at a time; separate stores are independent. */
#ifndef KEEL_KEEL_H
#define KEEL_KEEL_H

#include "keel/command.h"
#include "keel/fluid.h"
#include "keel/graph.h"
#include "keel/photo.h"
#include "keel/run.h"
#include "keel/status.h"
#include "keel/store.h"

#endif
