#include "support/small_jobs.h"

#include "base/files.h"
#include "base/strbuf.h"
#include "image/png_save.h"
#include "image/specimens.h"
#include "keel/run.h"

enum { WIDTH = 16, HEIGHT = 12, MARKED_PHOTOS = 3 };

#define SCHEDULE "epochs: 2\nbatch: 4\ngroup: 2\n"

/* Returns the name, once its folder exists. */
PRINTF_LIKE(1, 2) static short_text new_file(const char *format, ...) {
    short_text name;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(name.text, sizeof name.text, format, arguments);
    va_end(arguments);
    short_text folder = name;
    *strrchr(folder.text, '/') = '\0';
    ASSERT_OK(folder_make(scratch_path(folder.text), NULL, &last_error));
    return name;
}

static void write_photo(short_text name, specimen_kind kind, int height) {
    image_file file = make_specimen(kind, (image_size){WIDTH, height});
    scratch_file(name.text, file.data, file.bytes);
    free((void *)file.data);
}

const char *write_table_job(void) {
    scratch_text("table.csv", "size,colour,kind\n"
                              "1.5,red,cat\n2.5,blue,dog\n0.5,red,cat\n3.5,red,dog\n"
                              ",blue,cat\n4.5,blue,dog\n1.25,red,cat\n2.75,blue,dog\n");
    return scratch_text("table.yaml",
                        "model: mlp\nhidden: [3]\ndata: table.csv\nval: 0.25\n" SCHEDULE);
}

const char *write_photo_job(void) {
    static const char *const suffixes[SPECIMEN_KINDS] = {"jpg",  "jpg",  "png",
                                                         "webp", "webp", "bmp"};
    for (int i = 0; i < SPECIMEN_KINDS; i++)
        write_photo(new_file("photos/%s/%d.%s", i % 2 ? "cat" : "dog", i, suffixes[i]),
                    (specimen_kind)i, HEIGHT + i);
    return scratch_text("photos.yaml", "layers: [plain: 2, global_pool]\nsize: 8\naugment: true\n"
                                       "data: photos\nval: 0.34\n" SCHEDULE);
}

const char *write_box_job(void) {
    for (int i = 0; i < MARKED_PHOTOS; i++) {
        write_photo(new_file("voc/%d.png", i), PLAIN_PNG, HEIGHT);
        scratch_text(new_file("voc/%d.xml", i).text,
                     "<annotation><object><name>cat</name><bndbox><xmin>4</xmin><ymin>3</ymin>"
                     "<xmax>12</xmax><ymax>9</ymax></bndbox></object></annotation>");
    }
    write_photo(new_file("yolo/images/0.jpg"), BASELINE_JPEG, HEIGHT);
    scratch_text(new_file("yolo/labels/0.txt").text, "0 0.5 0.5 0.5 0.5\n");
    scratch_text("yolo/data.yaml", "train: images\nval: images\nnames: [cat]\n");
    scratch_text("coco.json",
                 "{\"images\": [{\"id\": 1, \"file_name\": \"yolo/images/0.jpg\"}],\n"
                 " \"annotations\": [{\"image_id\": 1, \"category_id\": 7, \"bbox\": [4,3,8,6]}],\n"
                 " \"categories\": [{\"id\": 7, \"name\": \"cat\"}]}\n");
    return scratch_text("boxes.yaml",
                        "layers:\n"
                        "  - plain: {filters: 2, stride: 2}\n"
                        "  - ssd: {priors: [{min: 0.5}]}\n"
                        "size: 8\naugment: true\ndata: voc\nval: coco.json\n" SCHEDULE);
}

const char *write_mask_job(void) {
    strbuf list = {0};
    mask_value values[WIDTH * HEIGHT];
    for (int i = 0; i < MARKED_PHOTOS; i++) {
        for (int at = 0; at < WIDTH * HEIGHT; at++) values[at] = at % WIDTH > 6 + i;
        short_text photo = new_file("regions/%d.jpg", i), mask = new_file("masks/%d.png", i);
        write_photo(photo, BASELINE_JPEG, HEIGHT);
        ASSERT_OK(png_save_mask((image_size){WIDTH, HEIGHT}, values, scratch_path(mask.text),
                                &last_error));
        strbuf_format(&list, "%s %s\n", photo.text, mask.text);
    }
    scratch_text("masks.txt", strbuf_text(&list));
    strbuf_free(&list);
    return scratch_text("masks.yaml", "layers:\n"
                                      "  - plain: {filters: 2}\n"
                                      "  - plain: {filters: 2, stride: 2}\n"
                                      "  - decoder: {filters: 2}\n"
                                      "size: 8\naugment: true\n"
                                      "data: masks.txt\nval: masks.txt\n" SCHEDULE);
}

/* ---- The graph API ---- */

enum { SAMPLES = 12, GROUP = 4, SIDE = 12, CLASSES = 3 };

typedef struct network {
    keel_tensor *image, *label, *chances, *loss;
} network;

static network build(keel_graph *g, int channels) {
    network n = {.image = keel_input(g, "image", KEEL_F32, KEEL_SHAPE(KEEL_BATCH, SIDE, SIDE, 1)),
                 .label = keel_input(g, "label", KEEL_I32, KEEL_SHAPE(KEEL_BATCH))};
    keel_conv_options conv = {.filters = channels, .window = {.size = {3, 3}}};
    keel_tensor *x = keel_conv(g, "conv1", n.image, conv);
    x = keel_relu(g, keel_batch_norm(g, "bn1", x, (keel_norm_options){0}));
    x = keel_flatten(g, keel_conv(g, "conv2", x, conv));
    n.chances = keel_softmax(g, keel_dense(g, "fc", x, (keel_dense_options){.units = CLASSES}));
    n.loss = keel_cross_entropy(g, n.chances, n.label);
    return n;
}

static keel_status train(graph_job job, keel_store *store, keel_run *run, network n,
                         keel_error *error) {
    float images[SAMPLES * SIDE * SIDE], chances[SAMPLES * CLASSES];
    int32_t labels[SAMPLES];
    keel_feed feeds[] = {{n.image, images, sizeof images}, {n.label, labels, sizeof labels}};
    keel_batch batch = {.samples = SAMPLES, .feeds = feeds, .feed_count = COUNT(feeds)};
    dice d = {job.store.seed};
    for (int step = 0; step < job.steps; step++) {
        roll_floats(&d, images, COUNT(images), -1, 1);
        for (int i = 0; i < SAMPLES; i++) labels[i] = roll_int(&d, 0, CLASSES - 1);
        TRY(keel_run_train(run, batch, 0.001, NULL, error));
    }
    TRY(keel_store_save(store, job.path, error));
    TRY(keel_store_load(store, job.path, error));
    batch.fetches = &(keel_fetch){n.chances, chances, sizeof chances};
    batch.fetch_count = 1;
    return keel_run_evaluate(run, batch, error);
}

keel_status run_graph_job(graph_job job, uint64_t *fingerprint, keel_error *error) {
    keel_graph *g = keel_graph_create();
    network n = build(g, job.channels);
    keel_run_options options = {
        .loss = n.loss, .optimizer = keel_optimizer_defaults(KEEL_ADAM), .group = GROUP};
    keel_store *store = NULL;
    keel_run *run = NULL;
    keel_status status = keel_store_create(job.store, &store, error);
    if (status == KEEL_OK) status = keel_run_create(store, g, options, &run, error);
    if (status == KEEL_OK) status = train(job, store, run, n, error);
    if (status == KEEL_OK) status = keel_store_fingerprint(store, fingerprint, error);
    keel_run_destroy(run);
    keel_store_destroy(store);
    keel_graph_destroy(g);
    return status;
}
