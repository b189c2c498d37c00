#include "base/text_source.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/files.h"

enum { CHUNK_BYTES = 1 << 16, GZIP_WINDOW_BITS = 16 + MAX_WBITS };

struct byte_source {
    FILE *file;      /* NULL if the head is all there is */
    z_stream stream; /* its input fields walk `chunk`, in a plain file too */
    bool is_gzip, member_ended;
    size_t head_count, head_taken;
    uint8_t head[SOURCE_HEAD_BYTES];
    uint8_t chunk[CHUNK_BYTES];
    char path[];
};

/* Leaves no input only at the end of the file. */
static keel_status refill(byte_source *s, keel_error *error) {
    if (s->stream.avail_in > 0 || !s->file) return KEEL_OK;
    s->stream.next_in = s->chunk;
    if (!feof(s->file)) s->stream.avail_in = (uInt)fread(s->chunk, 1, sizeof s->chunk, s->file);
    return ferror(s->file) ? fail_errno(error, KEEL_ESYSTEM, "cannot read %s", s->path) : KEEL_OK;
}

static void pass_on(z_stream *z) {
    uInt count = z->avail_in < z->avail_out ? z->avail_in : z->avail_out;
    memcpy(z->next_out, z->next_in, count);
    z->next_in += count;
    z->avail_in -= count;
    z->avail_out -= count;
}

static keel_status unpack(byte_source *s, keel_error *error) {
    z_stream *z = &s->stream;
    if (s->member_ended) {
        /* Another member may follow, as after `cat a.gz b.gz`; zeros are padding. */
        while (z->avail_in > 0 && *z->next_in == 0) z->next_in++, z->avail_in--;
        if (z->avail_in == 0) return KEEL_OK;
        (void)inflateReset(z);
    }
    int result = inflate(z, Z_NO_FLUSH);
    s->member_ended = result == Z_STREAM_END;
    if (result == Z_OK || result == Z_STREAM_END) return KEEL_OK;
    if (result == Z_MEM_ERROR) return fail_memory(error);
    if (result == Z_BUF_ERROR)
        return fail(error, KEEL_EINPUT, "%s: the gzip data is truncated", s->path);
    return fail(error, KEEL_EINPUT, "%s: the gzip data is damaged (%s)", s->path,
                z->msg ? z->msg : "no cause given");
}

/* Appends to the `*got` bytes that `data` already holds. */
static keel_status produce(byte_source *s, uint8_t *data, size_t bytes, size_t *got,
                           keel_error *error) {
    z_stream *z = &s->stream;
    while (*got < bytes) {
        TRY(refill(s, error));
        if (z->avail_in == 0 && (!s->is_gzip || s->member_ended)) break;
        uInt room = (uInt)min_i64((int64_t)(bytes - *got), INT32_MAX);
        z->next_out = data + *got;
        z->avail_out = room;
        if (s->is_gzip)
            TRY(unpack(s, error));
        else
            pass_on(z);
        *got += room - z->avail_out;
    }
    return KEEL_OK;
}

static keel_status start(byte_source *s, keel_error *error) {
    TRY(file_open(s->path, &s->file, error));
    TRY(refill(s, error));
    if (s->stream.avail_in >= 2 && s->chunk[0] == 0x1F && s->chunk[1] == 0x8B) {
        if (inflateInit2(&s->stream, GZIP_WINDOW_BITS) != Z_OK) return fail_memory(error);
        s->is_gzip = true;
    }
    return produce(s, s->head, sizeof s->head, &s->head_count, error);
}

static byte_source *new_source(const char *path) {
    size_t path_size = strlen(path) + 1;
    byte_source *s = calloc(1, sizeof *s + path_size);
    if (s) memcpy(s->path, path, path_size);
    return s;
}

keel_status source_open(const char *path, byte_source **source, keel_error *error) {
    *source = NULL;
    byte_source *s = new_source(path);
    if (!s) return fail_memory(error);
    keel_status status = start(s, error);
    if (status == KEEL_OK)
        *source = s;
    else
        source_close(s);
    return status;
}

void source_close(byte_source *source) {
    if (!source) return;
    if (source->is_gzip) (void)inflateEnd(&source->stream);
    if (source->file) (void)fclose(source->file);
    free(source);
}

const char *source_path(const byte_source *source) {
    return source->path;
}

const uint8_t *source_head(const byte_source *source, size_t *count) {
    *count = source->head_count;
    return source->head;
}

keel_status source_of_head(const byte_source *source, byte_source **head, keel_error *error) {
    *head = new_source(source->path);
    if (!*head) return fail_memory(error);
    (*head)->head_count = source->head_count;
    memcpy((*head)->head, source->head, source->head_count);
    return KEEL_OK;
}

keel_status source_read(byte_source *source, void *data, size_t bytes, size_t *got,
                        keel_error *error) {
    size_t waiting = source->head_count - source->head_taken;
    *got = bytes < waiting ? bytes : waiting;
    memcpy(data, source->head + source->head_taken, *got);
    source->head_taken += *got;
    return produce(source, data, bytes, got, error);
}
