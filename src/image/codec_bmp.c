/* BMP, as Windows and OS/2 1 write it: palettes, plain or run-length coded, and 16, 24 or 32 bits
 * a pixel, in any arrangement of masks. */
#include <stdlib.h>
#include <string.h>

#include "image/bytes.h"
#include "image/codec.h"

enum { FILE_HEADER = 14, OS2_HEADER = 12, INFO_HEADER = 40, HEADER_WITH_ALPHA = 56 };
enum { PLAIN = 0, RUNS_8 = 1, RUNS_4 = 2, MASKS = 3, MASKS_WITH_ALPHA = 6 };
enum { END_OF_ROW = 0, END_OF_PICTURE = 1, JUMP = 2 };
enum { RGBA = 4, ALPHA = 3 };

typedef struct bit_field {
    int shift;
    uint32_t most; /* 0 if the channel is absent */
} bit_field;

typedef struct bitmap {
    image_size size;
    bool top_down;
    uint32_t header_bytes, bits, coding;
    bit_field fields[RGBA];
    image_palette palette;
    const uint8_t *data; /* from the first pixel to the end of the file */
    size_t bytes, stride;
} bitmap;

static bool has_runs(const bitmap *b) {
    return b->coding == RUNS_8 || b->coding == RUNS_4;
}

static bool is_known_coding(const bitmap *b) {
    switch (b->coding) {
    case PLAIN: return b->bits && (8 % b->bits == 0 || (b->bits % 8 == 0 && b->bits <= 32));
    case RUNS_8: return b->bits == 8;
    case RUNS_4: return b->bits == 4;
    case MASKS:
    case MASKS_WITH_ALPHA: return b->bits == 16 || b->bits == 32;
    default: return false;
    }
}

static keel_status read_shape(const uint8_t *header, bitmap *b, keel_error *error) {
    if (b->header_bytes == OS2_HEADER) {
        b->bits = little_endian(header + 10, 2);
        return accept_size(little_endian(header + 4, 2), little_endian(header + 6, 2), &b->size,
                           error);
    }
    if (b->header_bytes < INFO_HEADER) return fail_unsupported(error, "BMP", "an unknown header");
    int64_t width = (int32_t)little_endian(header + 4, 4);
    int64_t height = (int32_t)little_endian(header + 8, 4);
    b->top_down = height < 0;
    b->bits = little_endian(header + 14, 2);
    b->coding = little_endian(header + 16, 4);
    return accept_size(width, b->top_down ? -height : height, &b->size, error);
}

/* `room` is the bytes from the header to the pixels. */
static void read_palette(const uint8_t *header, size_t room, bitmap *b) {
    size_t entry = b->header_bytes == OS2_HEADER ? 3 : 4;
    b->palette.count = (int)min_i64((int64_t)((room - b->header_bytes) / entry), PALETTE_ENTRIES);
    for (size_t i = 0; i < (size_t)b->palette.count; i++)
        for (size_t k = 0; k < IMAGE_CHANNELS; k++)
            b->palette.colours[i].levels[k] = header[b->header_bytes + i * entry + 2 - k];
}

/* Hands the palette over, and makes each entry its own index. */
static void number_palette(bitmap *b, image_palette *original) {
    *original = b->palette;
    for (int i = 0; i < PALETTE_ENTRIES; i++) b->palette.colours[i] = (rgb){{0, 0, (uint8_t)i}};
}

/* Masks are in the same place whether the header includes them or they follow it. */
static keel_status read_masks(const uint8_t *header, size_t room, bitmap *b, keel_error *error) {
    static const uint32_t plain_16[RGBA] = {0x7c00, 0x3e0, 0x1f};
    static const uint32_t plain_24[RGBA] = {0xff0000, 0xff00, 0xff};
    uint32_t masks[RGBA];
    memcpy(masks, b->bits == 16 ? plain_16 : plain_24, sizeof masks);
    if (b->coding != PLAIN) {
        bool has_alpha = b->coding == MASKS_WITH_ALPHA || b->header_bytes >= HEADER_WITH_ALPHA;
        size_t count = has_alpha ? RGBA : IMAGE_CHANNELS;
        if (room < INFO_HEADER + 4 * count) return fail_damaged(error, "BMP", "it lacks its masks");
        for (size_t k = 0; k < count; k++)
            masks[k] = little_endian(header + INFO_HEADER + 4 * k, 4);
    }
    for (size_t k = 0; k < RGBA; k++) {
        int shift = masks[k] ? __builtin_ctz(masks[k]) : 0;
        b->fields[k] = (bit_field){shift, masks[k] >> shift};
    }
    return KEEL_OK;
}

static keel_status read_bitmap(const image_file *file, bitmap *b, keel_error *error) {
    const uint8_t *header = file->data + FILE_HEADER;
    size_t start = little_endian(file->data + 10, 4);
    *b = (bitmap){.header_bytes = little_endian(header, 4)};
    if (start > file->bytes) return fail_truncated(error, "BMP");
    if (start < FILE_HEADER + (size_t)b->header_bytes)
        return fail_damaged(error, "BMP", "its pixels overlap its header");
    TRY(read_shape(header, b, error));
    if (!is_known_coding(b))
        return fail(error, KEEL_EINPUT,
                    "Keel does not read this kind of BMP (compression %u, at %u bits a pixel)",
                    b->coding, b->bits);

    b->data = file->data + start;
    b->bytes = file->bytes - start;
    int64_t row_bytes = ceil_div((int64_t)b->size.width * b->bits, 8);
    b->stride = (size_t)round_up(row_bytes, 4);
    if (!has_runs(b) && b->bytes < b->stride * (size_t)(b->size.height - 1) + (size_t)row_bytes)
        return fail_truncated(error, "BMP");
    if (b->bits > 8) return read_masks(header, start - FILE_HEADER, b, error);
    read_palette(header, start - FILE_HEADER, b);
    return KEEL_OK;
}

static pixel_run row_of(const bitmap *b, int stored_row) {
    return whole_row(b->top_down ? stored_row : b->size.height - 1 - stored_row, b->size.width);
}

/* The colour of the `x`th index of those packed in `data`. */
static const uint8_t *colour_at(const bitmap *b, const uint8_t *data, size_t x) {
    size_t bit = x * b->bits;
    unsigned index = (unsigned)data[bit / 8] >> (8 - b->bits - bit % 8) & ((1U << b->bits) - 1);
    return b->palette.colours[index].levels;
}

static uint32_t pixel_at(const bitmap *b, const uint8_t *data, size_t x) {
    return little_endian(data + x * (b->bits / 8), b->bits / 8);
}

static uint8_t field_value(bit_field field, uint32_t pixel) {
    uint64_t value = pixel >> field.shift & field.most;
    if (field.most == 255 || field.most == 0) return (uint8_t)value;
    return (uint8_t)((value * 255 + field.most / 2) / field.most);
}

/* Many programs declare an alpha channel and leave it zero, meaning opaque. */
static bool uses_alpha(const bitmap *b) {
    for (size_t y = 0; b->fields[ALPHA].most && y < (size_t)b->size.height; y++)
        for (size_t x = 0; x < (size_t)b->size.width; x++)
            if (field_value(b->fields[ALPHA], pixel_at(b, b->data + y * b->stride, x))) return true;
    return false;
}

static void unpack_row(const bitmap *b, const uint8_t *data, int channels, uint8_t *row) {
    for (size_t x = 0; x < (size_t)b->size.width; x++, row += channels) {
        if (b->bits <= 8) {
            memcpy(row, colour_at(b, data, x), IMAGE_CHANNELS);
            continue;
        }
        uint32_t pixel = pixel_at(b, data, x);
        for (int k = 0; k < channels; k++) row[k] = field_value(b->fields[k], pixel);
    }
}

static keel_status read_rows(const bitmap *b, const canvas *target, keel_error *error) {
    uint8_t *row = malloc((size_t)b->size.width * RGBA);
    if (!row) return fail_memory(error);
    int channels = uses_alpha(b) ? RGBA : IMAGE_CHANNELS;
    for (int y = 0; y < b->size.height; y++) {
        unpack_row(b, b->data + (size_t)y * b->stride, channels, row);
        canvas_put(target, row_of(b, y), row, channels);
    }
    free(row);
    return KEEL_OK;
}

/* Where the next run goes. */
typedef struct pen {
    const canvas *target;
    int64_t x, y;
} pen;

/* Paints `count` pixels from the indices in `data`, which repeat after `period`. Writers pad rows
 * with pixels beyond the edge. */
static void paint(const bitmap *b, pen *p, const uint8_t *data, size_t count, size_t period) {
    for (size_t i = 0; i < count; i++, p->x++) {
        if (p->x >= b->size.width) continue;
        pixel_run one = {.x = (int)p->x, .y = row_of(b, (int)p->y).y, .step = 1, .count = 1};
        canvas_put(p->target, one, colour_at(b, data, i % period), IMAGE_CHANNELS);
    }
}

/* A code is a count and what to repeat, or else a zero and a command: one of the three named
 * ones, or how many pixels are spelled out after it. Pixels that are jumped over stay black. */
static keel_status read_runs(const bitmap *b, const canvas *target, keel_error *error) {
    pen p = {.target = target};
    for (size_t at = 0; p.y < b->size.height;) {
        if (b->bytes - at < 2) return fail_truncated(error, "BMP");
        const uint8_t *code = b->data + at;
        uint8_t count = code[0], command = code[1];
        at += 2;
        if (count) {
            paint(b, &p, code + 1, count, 8 / b->bits);
        } else if (command == END_OF_PICTURE) {
            break;
        } else if (command == END_OF_ROW) {
            p = (pen){target, 0, p.y + 1};
        } else {
            size_t more =
                command == JUMP ? 2 : 2 * (size_t)ceil_div((int64_t)command * b->bits, 16);
            if (b->bytes - at < more) return fail_truncated(error, "BMP");
            at += more;
            if (command == JUMP)
                p = (pen){target, p.x + code[2], p.y + code[3]};
            else
                paint(b, &p, code + 2, command, command);
        }
    }
    return KEEL_OK;
}

static keel_status probe(const image_file *file, image_facts *facts, keel_error *error) {
    bitmap b;
    TRY(read_bitmap(file, &b, error));
    facts->size = b.size;
    facts->pixels = b.bits <= 8 ? PIXELS_NUMBERS : PIXELS_COLOURS;
    facts->decoder_bytes = facts->kept_bytes = (size_t)b.size.width * RGBA;
    return KEEL_OK;
}

static keel_status decode(const image_file *file, int reduction, const canvas *target,
                          keel_error *error) {
    (void)reduction;
    bitmap b;
    TRY(read_bitmap(file, &b, error));
    if (target->verbatim) number_palette(&b, target->palette);
    return has_runs(&b) ? read_runs(&b, target, error) : read_rows(&b, target, error);
}

const image_codec codec_bmp = {probe, decode};
