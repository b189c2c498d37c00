/* PNG, through libpng. */
#include <png.h>
#include <stdlib.h>
#include <string.h>

#include "image/bytes.h"
#include "image/codec.h"
#include "image/exif.h"

enum {
    SIGNATURE_BYTES = 8,
    FRAME_BYTES = 12, /* around a chunk's data: length and name before, checksum after */
    HEADER_BYTES = 13,
    COLOUR_TYPE_AT = 9, /* in the header */
    INFLATE_BYTES = 128 << 10,
    BYTES_PER_COLUMN = 2 * 8 + 4, /* two of libpng's rows at their widest, and ours */
};

typedef struct chunk {
    const uint8_t *name, *data;
    size_t bytes;
} chunk;

typedef struct png_reader {
    png_structp png;
    png_infop info;
    const image_file *file;
    size_t offset;
    uint8_t *row;
    keel_error *error;
} png_reader;

static bool is_named(const chunk *c, const char *name) {
    return memcmp(c->name, name, 4) == 0;
}

static keel_status next_chunk(const image_file *file, size_t *offset, chunk *c, keel_error *error) {
    const uint8_t *at = file->data + *offset;
    size_t left = file->bytes - *offset;
    if (left < FRAME_BYTES || big_endian(at, 4) > left - FRAME_BYTES)
        return fail_truncated(error, "PNG");
    *c = (chunk){.name = at + 4, .data = at + 8, .bytes = big_endian(at, 4)};
    *offset += FRAME_BYTES + c->bytes;
    return KEEL_OK;
}

static bool holds_numbers(int colour_type) {
    return colour_type != PNG_COLOR_TYPE_RGB && colour_type != PNG_COLOR_TYPE_RGB_ALPHA;
}

/* Walks the chunks itself: the orientation may follow the pixels, which libpng cannot skip. */
static keel_status probe(const image_file *file, image_facts *facts, keel_error *error) {
    if (file->bytes < SIGNATURE_BYTES) return fail_truncated(error, "PNG");
    if (png_sig_cmp(file->data, 0, SIGNATURE_BYTES) != 0)
        return fail_damaged(error, "PNG", "it may have been copied as text");

    size_t offset = SIGNATURE_BYTES;
    chunk c;
    TRY(next_chunk(file, &offset, &c, error));
    if (!is_named(&c, "IHDR") || c.bytes != HEADER_BYTES)
        return fail_damaged(error, "PNG", "it does not start with a header");
    TRY(accept_size(big_endian(c.data, 4), big_endian(c.data + 4, 4), &facts->size, error));
    facts->pixels = holds_numbers(c.data[COLOUR_TYPE_AT]) ? PIXELS_NUMBERS : PIXELS_COLOURS;
    facts->decoder_bytes = INFLATE_BYTES + (size_t)facts->size.width * BYTES_PER_COLUMN;
    facts->kept_bytes = facts->decoder_bytes;

    while (!is_named(&c, "IEND")) {
        TRY(next_chunk(file, &offset, &c, error));
        if (is_named(&c, "eXIf")) facts->orientation = exif_orientation(c.data, c.bytes);
    }
    return KEEL_OK;
}

static void on_error(png_structp png, const char *cause) {
    (void)fail_damaged((keel_error *)png_get_error_ptr(png), "PNG", cause);
    png_longjmp(png, 1);
}

/* libpng warns only of what it can do without. */
static void on_warning(png_structp png, const char *cause) {
    (void)png;
    (void)cause;
}

static void on_read(png_structp png, png_bytep data, size_t bytes) {
    png_reader *r = png_get_io_ptr(png);
    if (bytes > r->file->bytes - r->offset) png_error(png, "it ends too soon");
    memcpy(data, r->file->data + r->offset, bytes);
    r->offset += bytes;
}

static void put_row(const png_reader *r, pixel_run run, const canvas *target) {
    size_t channels = png_get_channels(r->png, r->info);
    size_t bytes = png_get_bit_depth(r->png, r->info) / 8;
    if (channels < IMAGE_CHANNELS)
        canvas_put_numbers(target, run, r->row, bytes, channels * bytes);
    else
        canvas_put(target, run, r->row, (int)channels);
}

/* The rows of the whole picture, or of one of the seven passes of an interlaced one. */
static void read_rows(png_reader *r, pixel_run run, int row_step, const canvas *target) {
    int height = (int)png_get_image_height(r->png, r->info);
    for (; run.count > 0 && run.y < height; run.y += row_step) {
        png_read_row(r->png, r->row, NULL);
        put_row(r, run, target);
    }
}

static void read_passes(png_reader *r, const canvas *target) {
    int width = (int)png_get_image_width(r->png, r->info);
    if (png_get_interlace_type(r->png, r->info) == PNG_INTERLACE_NONE) {
        read_rows(r, whole_row(0, width), 1, target);
        return;
    }
    for (int pass = 0; pass < PNG_INTERLACE_ADAM7_PASSES; pass++) {
        pixel_run run = {.x = PNG_PASS_START_COL(pass),
                         .y = PNG_PASS_START_ROW(pass),
                         .step = PNG_PASS_COL_OFFSET(pass),
                         .count = PNG_PASS_COLS(width, pass)};
        read_rows(r, run, PNG_PASS_ROW_OFFSET(pass), target);
    }
}

static void copy_palette(const png_reader *r, image_palette *palette) {
    png_colorp entries = NULL;
    if (png_get_color_type(r->png, r->info) == PNG_COLOR_TYPE_PALETTE)
        png_get_PLTE(r->png, r->info, &entries, &palette->count);
    for (int i = 0; entries && i < palette->count; i++)
        palette->colours[i] = (rgb){{entries[i].red, entries[i].green, entries[i].blue}};
}

/* Any call of libpng may leave by on_error(). */
static keel_status read_or_escape(png_reader *r, const canvas *target) {
    if (setjmp(png_jmpbuf(r->png))) return KEEL_EINPUT;
    png_set_read_fn(r->png, r, on_read);
    /* Text and profiles are skipped unread, and so need no limit on their size. */
    png_set_keep_unknown_chunks(r->png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_chunk_malloc_max(r->png, 0);
    png_read_info(r->png, r->info);
    if (target->verbatim && holds_numbers(png_get_color_type(r->png, r->info))) {
        png_set_packing(r->png);
        copy_palette(r, target->palette);
    } else {
        png_set_expand(r->png);
        png_set_strip_16(r->png);
        png_set_gray_to_rgb(r->png);
    }
    png_read_update_info(r->png, r->info);
    r->row = malloc(png_get_rowbytes(r->png, r->info));
    if (!r->row) return fail_memory(r->error);
    read_passes(r, target);
    png_read_end(r->png, NULL);
    return KEEL_OK;
}

static keel_status decode(const image_file *file, int reduction, const canvas *target,
                          keel_error *error) {
    (void)reduction;
    png_reader r = {.file = file, .error = error};
    r.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, error, on_error, on_warning);
    r.info = png_create_info_struct(r.png);
    keel_status status = r.info ? read_or_escape(&r, target) : fail_memory(error);
    png_destroy_read_struct(&r.png, &r.info, NULL);
    free(r.row);
    return status;
}

const image_codec codec_png = {probe, decode};
