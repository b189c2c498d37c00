/* Safetensors files, checkpoints and Paddle's files. */
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "fluid/infer.h"
#include "formats/safetensors_layout.h"
#include "fuzz/fuzzer.h"
#include "train/weights/weights_file.h"
#include "train/weights/weights_source.h"

/* A part that starts with a brace is a header, a newline and the data. It gets the length and the
 * checksum that no mutation would keep right. Any other is written as it is. */
static const char *lay_sealed(const char *path, part content) {
    const uint8_t *newline = memchr(content.data, '\n', content.size);
    if (!newline || content.data[0] != '{') return lay(path, content);
    uint64_t length = (uint64_t)(newline - content.data) + 1;
    size_t size = LENGTH_BYTES + content.size;
    uint8_t *file = malloc(size);
    REQUIRE(file);
    memcpy(file, &length, LENGTH_BYTES);
    uint8_t *header = memcpy(file + LENGTH_BYTES, content.data, content.size);
    static const char blank[] = CHECKSUM_LEAD CHECKSUM_BLANK;
    uint8_t *entry = memmem(header, length, blank, strlen(blank));
    if (entry)
        memcpy(entry + strlen(CHECKSUM_LEAD), show_hash(XXH3_64bits(file, size)).text,
               CHECKSUM_DIGITS);
    lay(path, (part){file, size});
    free(file);
    return path;
}

static void read_tensors(safetensors *file) {
    for (size_t i = 0; i < file->count; i++) {
        const stored_tensor *t = &file->tensors[i];
        REQUIRE(safetensors_find(file, t->name) == t);
        size_t count = 1;
        for (int axis = 0; axis < t->shape.rank; axis++) count *= (size_t)t->shape.dim[axis];
        float *values = malloc(count * sizeof *values + 1);
        REQUIRE(values);
        (void)accepted(safetensors_read(file, t, values, &last_error));
        free(values);
    }
}

/* As --weights does. */
static bool open_weights(const char *path) {
    weights_file file = {0};
    bool is_open = accepted(weights_source_open(&file, path, NULL, &checked_reporter, &last_error));
    if (is_open) read_tensors(&file.tensors);
    weights_file_close(&file);
    return is_open;
}

static void predict(const char *run) {
    PERFORM("predict", run, "table.csv", "images/a.png", "--memory", "256M");
}

/* The parts are the file, and timm's config.json. */
void fuzz_safetensors(const part parts[PARTS]) {
    lay("config.json", parts[1]);
    const char *path = lay_sealed("model.safetensors", parts[0]);
    if (open_weights(path)) predict(path);
}

static void empty_folder(const char *folder) {
    arena scratch = {0};
    name_list names;
    REQUIRE(folder_list(&scratch, folder, &names, &last_error) == KEEL_OK);
    for (size_t i = 0; i < names.count; i++)
        REQUIRE(remove(path_join(&scratch, folder, names.items[i])) == 0);
    arena_free(&scratch);
}

/* The seeds stop at step 3 of the run that recipe.yaml describes. */
void fuzz_checkpoints(const part parts[PARTS]) {
    uint8_t yaml[1 << 14];
    empty_folder("run");
    lay("run/recipe.yaml", (part){yaml, file_peek("recipe.yaml", yaml, sizeof yaml)});
    lay_sealed("run/checkpoint-3.safetensors", parts[0]);
    PERFORM("train", "--resume", "--out", "run", "--data", "table.csv", "--steps", "4");
}

static void check_program(const char *path) {
    paddle_program read = {0}, again = {0};
    if (accepted(paddle_program_load(&read, path, &last_error))) {
        void *bytes;
        size_t size;
        json_t *variables = NULL;
        if (accepted(paddle_program_encode(&read, &read.memory, &bytes, &size, &last_error)))
            REQUIRE(accepted(paddle_program_decode(&again, bytes, size, &last_error)) &&
                    again.ops.count == read.ops.count && again.vars.count == read.vars.count);
        (void)accepted(infer_variables(&read, &variables, &last_error));
        json_decref(variables);
    }
    paddle_program_free(&again);
    paddle_program_free(&read);
}

/* The parts are a program, its combined parameters, Keel's notes, and one variable's own file. */
void fuzz_paddle(const part parts[PARTS]) {
    check_program(lay("model/__model__", parts[0]));
    lay("model/__params__", parts[1]);
    lay("model/keel.json", parts[2]);
    lay("model/fc_0.w_0", parts[3]);
    if (open_weights("model")) predict("model");
}
