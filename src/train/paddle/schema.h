/* The schema of a Paddle model, which has none of its own: from the notes that `keel export` leaves
 * beside one, or else guessed, and corrected by the user's options. */
#ifndef KEEL_TRAIN_PADDLE_SCHEMA_H
#define KEEL_TRAIN_PADDLE_SCHEMA_H

#include "train/options/options.h"
#include "train/paddle/answer.h"
#include "train/paddle/habits.h"

typedef struct paddle_schema {
    data_schema schema;
    const char *notes; /* the file that it came from; NULL if it is a guess */
    picture_form form; /* with its size settled; {0} for a table */
    recipe said;       /* what the options say */
} paddle_schema;

/* The inputs' part. A model that could take several kinds gets that of the first in `o`. Free the
 * result after a failure too. */
keel_status paddle_schema_begin(paddle_schema *s, const options *o, const paddle_model *m,
                                const paddle_var *input, keel_error *error);
/* The rest, once a run has shown what the model gives. Tells what was guessed. */
keel_status paddle_schema_finish(paddle_schema *s, const options *o, const paddle_answer *answer,
                                 reporter *report, keel_error *error);
void paddle_schema_free(paddle_schema *s);

/* Fails if `o` has options that only a guessed schema takes. `source` has the model's own. */
keel_status refuse_guess_options(const options *o, const char *source, keel_error *error);

#endif
