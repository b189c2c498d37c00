/* Starting a run from weights that exist: --weights. */
#ifndef KEEL_TRAIN_WEIGHTS_WARM_START_H
#define KEEL_TRAIN_WEIGHTS_WARM_START_H

#include "data/dataset.h"
#include "train/weights/weights_file.h"
#include "train/weights/weights_source.h"

/* Loads the data, prepared as the weights expect it if they say how and the data allows. Their
 * classes are kept too, unless the data has others. */
keel_status warm_start_load_data(const weights_file *start, const data_options *source,
                                 reporter *report, dataset **data, keel_error *error);

typedef LIST(const state_spec *) spec_list;

/* Chooses the tensors that the file can supply, and reports what is left out on either side. A
 * head made for other answers is left out; any other mismatch of shapes is an error, and so is
 * a file that supplies nothing. Another program's names may have a prefix: see name_prefix.h. */
keel_status warm_start_match(arena *a, weights_file *start, const keel_store *store, const model *m,
                             const data_schema *schema, reporter *report, spec_list *matched,
                             keel_error *error);

/* Whether both have one task, and the same classes in the same order. */
bool same_answers(const data_schema *a, const data_schema *b);

#endif
