/* JPEG, through libjpeg-turbo. */
#include <setjmp.h>
#include <stdio.h> /* jpeglib.h needs FILE */

#include <jpeglib.h>

#include <jerror.h> /* after jpeglib.h, whose configuration decides the codes */

#include "base/transient.h"
#include "image/bytes.h"
#include "image/codec.h"
#include "image/exif.h"

enum {
    MAX_REDUCTION = 8,
    MAX_SCANS = 500, /* each is a pass over the whole picture; encoders write about ten */
    TABLE_BYTES = 128 << 10,
    ROWS_HELD = 48, /* of each component: ten groups of up to four rows, and those upsampled */
};

/* The coefficients of one component, which a file of several scans keeps until its last one.
 * libjpeg would take them from malloc(), which may not give them back. */
typedef struct coefficient_plane {
    JBLOCKROW *rows;
    JBLOCK *blocks;
    size_t bytes;
} coefficient_plane;

typedef struct jpeg_reader {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    keel_error *error;
    keel_status status;
    int orientation; /* 0 until an EXIF block is met */
    coefficient_plane planes[MAX_COMPONENTS];
    size_t plane_count;
    /* What is asked: facts, or else pixels. */
    image_facts *facts;
    int reduction;
    const canvas *target;
} jpeg_reader;

static _Noreturn void give_up(jpeg_reader *r, keel_status status) {
    r->status = status;
    longjmp(r->escape, 1);
}

static void on_error(j_common_ptr jpeg) {
    jpeg_reader *r = jpeg->client_data;
    char cause[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, cause);
    switch (jpeg->err->msg_code) {
    case JERR_OUT_OF_MEMORY: give_up(r, fail_memory(r->error));
    case JWRN_JPEG_EOF: give_up(r, fail_truncated(r->error, "JPEG"));
    case JERR_IMAGE_TOO_BIG:
    case JERR_BAD_PRECISION:
    case JERR_SOF_UNSUPPORTED:
    case JERR_CONVERSION_NOTIMPL:
    case JERR_FRACT_SAMPLE_NOTIMPL: give_up(r, fail_unsupported(r->error, "JPEG", cause));
    default: give_up(r, fail_damaged(r->error, "JPEG", cause));
    }
}

/* After most warnings libjpeg would invent pixels. These four are habits of cameras and editors,
 * and lose nothing. */
static void on_message(j_common_ptr jpeg, int level) {
    int code = jpeg->err->msg_code;
    bool is_harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                       code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !is_harmless) on_error(jpeg);
}

static void on_progress(j_common_ptr jpeg) {
    jpeg_reader *r = jpeg->client_data;
    if (r->jpeg.input_scan_number > MAX_SCANS)
        give_up(r, fail(r->error, KEEL_EINPUT, "the JPEG has more than %d scans", MAX_SCANS));
}

/* Reads the segment where it lies; libjpeg would copy each one, and XMP can run to megabytes. */
static boolean on_app1(j_decompress_ptr jpeg) {
    jpeg_reader *r = jpeg->client_data;
    const uint8_t *at = jpeg->src->next_input_byte;
    size_t left = jpeg->src->bytes_in_buffer;
    size_t length = left < 2 ? 2 : (size_t)max_i64(big_endian(at, 2), 2); /* it counts itself */
    if (length > left) give_up(r, fail_truncated(r->error, "JPEG"));
    if (!r->orientation && exif_is_labelled(at + 2, length - 2))
        r->orientation = exif_orientation(at + 2, length - 2);
    jpeg->src->skip_input_data(jpeg, (long)length);
    return TRUE;
}

static jvirt_barray_ptr request_plane(j_common_ptr jpeg, int pool, boolean zeroed, JDIMENSION width,
                                      JDIMENSION height, JDIMENSION rows_at_once) {
    (void)zeroed;
    (void)rows_at_once;
    jpeg_reader *r = jpeg->client_data;
    coefficient_plane *plane = &r->planes[r->plane_count++];
    plane->rows = jpeg->mem->alloc_small(jpeg, pool, height * sizeof(JBLOCKROW));
    plane->bytes = sizeof(JBLOCK) * width * height;
    plane->blocks = transient_allocate(plane->bytes);
    if (!plane->blocks) give_up(r, fail_memory(r->error));
    for (size_t y = 0; y < height; y++) plane->rows[y] = plane->blocks + y * width;
    return (jvirt_barray_ptr)plane;
}

static JBLOCKARRAY access_plane(j_common_ptr jpeg, jvirt_barray_ptr plane, JDIMENSION first_row,
                                JDIMENSION rows, boolean writable) {
    (void)jpeg;
    (void)rows;
    (void)writable;
    return ((coefficient_plane *)plane)->rows + first_row;
}

static void count_memory(j_decompress_ptr jpeg, image_facts *facts) {
    size_t rows = (size_t)round_up(jpeg->image_width, 64) * ROWS_HELD;
    facts->decoder_bytes = facts->kept_bytes = TABLE_BYTES + rows * (size_t)jpeg->num_components;
    if (!jpeg_has_multiple_scans(jpeg)) return;
    for (int i = 0; i < jpeg->num_components; i++) {
        const jpeg_component_info *c = &jpeg->comp_info[i];
        size_t width = (size_t)round_up(c->width_in_blocks, c->h_samp_factor);
        size_t height = (size_t)round_up(c->height_in_blocks, c->v_samp_factor);
        size_t index = height * sizeof(JBLOCKROW), plane = height * width * sizeof(JBLOCK);
        facts->decoder_bytes += index + plane;
        facts->kept_bytes += index + (plane < TRANSIENT_MAPPED_BYTES ? plane : 0);
    }
}

static keel_status read_facts(jpeg_reader *r) {
    r->facts->max_reduction = MAX_REDUCTION;
    count_memory(&r->jpeg, r->facts);
    if (r->orientation) r->facts->orientation = r->orientation;
    return accept_size(r->jpeg.image_width, r->jpeg.image_height, &r->facts->size, r->error);
}

/* In place. Inks are stored inverted, as Adobe's programs write them and all readers assume. */
static void cmyk_to_rgb(uint8_t *row, size_t width) {
    for (size_t x = 0; x < width; x++) {
        unsigned light = row[4 * x + 3];
        for (size_t k = 0; k < IMAGE_CHANNELS; k++)
            row[IMAGE_CHANNELS * x + k] = byte_product(row[4 * x + k], light);
    }
}

static keel_status read_pixels(jpeg_reader *r) {
    j_decompress_ptr jpeg = &r->jpeg;
    bool is_cmyk = jpeg->num_components == 4;
    jpeg->out_color_space = is_cmyk ? JCS_CMYK : JCS_RGB;
    jpeg->scale_num = 1;
    jpeg->scale_denom = (unsigned)r->reduction;
    /* The other transforms differ between SIMD and plain C, and smoothing between releases. */
    jpeg->dct_method = JDCT_ISLOW;
    jpeg->do_block_smoothing = FALSE;
    (void)jpeg_start_decompress(jpeg);

    JDIMENSION width = jpeg->output_width;
    JSAMPARRAY row = jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, 4 * width, 1);
    for (JDIMENSION y = 0; y < jpeg->output_height; y++) {
        (void)jpeg_read_scanlines(jpeg, row, 1);
        if (is_cmyk) cmyk_to_rgb(*row, width);
        canvas_put(r->target, whole_row((int)y, (int)width), *row, IMAGE_CHANNELS);
    }
    (void)jpeg_finish_decompress(jpeg);
    return KEEL_OK;
}

/* Any call of libjpeg may leave by give_up(). */
static keel_status read_or_escape(jpeg_reader *r, const image_file *file) {
    if (setjmp(r->escape)) return r->status;
    jpeg_create_decompress(&r->jpeg);
    r->jpeg.progress = &r->progress;
    r->jpeg.mem->request_virt_barray = request_plane;
    r->jpeg.mem->access_virt_barray = access_plane;
    jpeg_mem_src(&r->jpeg, file->data, file->bytes);
    jpeg_set_marker_processor(&r->jpeg, JPEG_APP0 + 1, on_app1);
    (void)jpeg_read_header(&r->jpeg, TRUE);
    return r->facts ? read_facts(r) : read_pixels(r);
}

static keel_status read_jpeg(jpeg_reader *r, const image_file *file) {
    r->jpeg.client_data = r;
    r->jpeg.err = jpeg_std_error(&r->errors);
    r->errors.error_exit = on_error;
    r->errors.emit_message = on_message;
    r->progress.progress_monitor = on_progress;
    keel_status status = read_or_escape(r, file);
    jpeg_destroy_decompress(&r->jpeg);
    for (size_t i = 0; i < r->plane_count; i++)
        transient_release(r->planes[i].blocks, r->planes[i].bytes);
    return status;
}

static keel_status probe(const image_file *file, image_facts *facts, keel_error *error) {
    return read_jpeg(&(jpeg_reader){.facts = facts, .error = error}, file);
}

static keel_status decode(const image_file *file, int reduction, const canvas *target,
                          keel_error *error) {
    return read_jpeg(&(jpeg_reader){.reduction = reduction, .target = target, .error = error},
                     file);
}

const image_codec codec_jpeg = {probe, decode};
