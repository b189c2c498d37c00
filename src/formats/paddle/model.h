/* Paddle's files: programs, sets of variables, and inference models, which are one of each. */
#ifndef KEEL_FORMATS_PADDLE_MODEL_H
#define KEEL_FORMATS_PADDLE_MODEL_H

#include "formats/paddle/tensor.h"

/* ---- Programs ---- */

/* Fills an empty program, which the caller frees whatever comes of it. */
keel_status paddle_program_load(paddle_program *p, const char *path, keel_error *error);
keel_status paddle_program_save(const paddle_program *p, const char *path, keel_error *error);

/* ---- Variables ---- */

typedef LIST(paddle_tensor) paddle_tensors;
typedef LIST(const char *) paddle_names;

/* In a list that is in the order of its names. NULL if there is none, or `name` is NULL. */
const paddle_tensor *paddle_tensors_find(const paddle_tensors *tensors, const char *name);

/* Either a folder with a file for each variable, or one file with them all, in the order of their
 * names. */
typedef struct paddle_storage {
    const char *path;
    bool combined;
} paddle_storage;

/* Reads into `a` the tensors whose names the caller has set, in any order. A name that would lead
 * out of the folder is refused. */
keel_status paddle_tensors_load(arena *a, paddle_storage from, paddle_tensor *tensors, size_t count,
                                keel_error *error);
/* Reads every file of a folder that holds a tensor, in the order of their names. */
keel_status paddle_folder_load(arena *a, const char *folder, paddle_tensors *tensors,
                               keel_error *error);
/* Makes the folders that it needs, and replaces each file atomically. */
keel_status paddle_tensors_save(paddle_storage to, const paddle_tensor *tensors, size_t count,
                                keel_error *error);

/* ---- Inference models ---- */

/* Beside the program of a model that Keel exported: JSON that describes its inputs and classes. */
#define PADDLE_NOTES "keel.json"

typedef struct paddle_model_files {
    const char *program;
    paddle_storage parameters;
} paddle_model_files;

/* Start from {0}. All of it is in the program's arena. */
typedef struct paddle_model {
    paddle_program program;
    paddle_model_files files;
    paddle_tensors parameters;   /* the persistable tensors, in the order of their names */
    paddle_names feeds, fetches; /* variables' names, in the order of their columns */
} paddle_model;

typedef enum paddle_holding { PADDLE_NOTHING, PADDLE_MODEL, PADDLE_VARIABLES } paddle_holding;

/* What a user who gives this path means by it, be the files sound or not. */
keel_status paddle_holding_of(const char *path, paddle_holding *holding, keel_error *error);
/* Works out the files from what a user would give: the folder, either file, or their prefix. */
keel_status paddle_model_find(arena *a, const char *path, paddle_model_files *files,
                              keel_error *error);
/* Each parameter is checked against its declaration. The caller frees the model in any case. */
keel_status paddle_model_load(paddle_model *m, paddle_model_files files, keel_error *error);
void paddle_model_free(paddle_model *m);

/* Make a variable the next column of a program's inputs or results, by appending an op. So the
 * feeds come before the other ops are added. */
void paddle_add_feed(paddle_program *p, const char *var);
void paddle_add_fetch(paddle_program *p, const char *var);

#endif
