#include "data/annotation/xml_text.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

enum { CHUNK_BYTES = 4096, LONGEST_NAME = 40 };

static const char space[] = " \t\r\n";

typedef struct encoding {
    char name[LONGEST_NAME + 1]; /* "" if nothing tells it */
    size_t mark_bytes;
} encoding;

/* ---- Telling the encoding ---- */

/* An editor that saves a file anew leaves its declaration as it was, so these come first. */
static bool find_marked(const strbuf *raw, encoding *found) {
    static const struct {
        const char *start;
        size_t length;
        encoding encoding;
    } starts[] = {
        {"\xEF\xBB\xBF", 3, {"UTF-8", 3}},    {"\xFF\xFE\0\0", 4, {"UTF-32LE", 4}},
        {"\0\0\xFE\xFF", 4, {"UTF-32BE", 4}}, {"\xFF\xFE", 2, {"UTF-16LE", 2}},
        {"\xFE\xFF", 2, {"UTF-16BE", 2}},     {"<\0", 2, {"UTF-16LE", 0}},
        {"\0<", 2, {"UTF-16BE", 0}},
    };
    for (size_t i = 0; i < COUNT(starts); i++) {
        *found = starts[i].encoding;
        if (raw->length >= starts[i].length &&
            memcmp(raw->data, starts[i].start, starts[i].length) == 0)
            return true;
    }
    return false;
}

static encoding find_declared(const char *text) {
    static const char name_letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                       "0123456789._-";
    encoding found = {{0}, 0};
    text += strspn(text, space);
    const char *at = strncmp(text, "<?xml", strlen("<?xml")) == 0 ? strstr(text, "encoding") : NULL;
    if (!at || at > text + strcspn(text, ">")) return found;
    at += strlen("encoding");
    at += strspn(at, " \t\r\n=\"'");
    memcpy(found.name, at, (size_t)min_i64((int64_t)strspn(at, name_letters), LONGEST_NAME));
    return found;
}

/* Windows writes a superset under each of these names. A declaration that can be read byte by byte
 * is not in UTF-16, although .NET says so. */
static const char *declared_as_meant(const char *name) {
    static const char *const meanings[][2] = {
        {"", "UTF-8"},         {"UTF8", "UTF-8"},           {"UTF-16", "UTF-8"},
        {"GB2312", "GB18030"}, {"GBK", "GB18030"},          {"Shift_JIS", "CP932"},
        {"EUC-KR", "CP949"},   {"ks_c_5601-1987", "CP949"},
    };
    for (size_t i = 0; i < COUNT(meanings); i++)
        if (strcasecmp(name, meanings[i][0]) == 0) return meanings[i][1];
    return name;
}

/* ---- Converting ---- */

/* False at the first bytes that are not in the encoding. */
static bool convert(iconv_t converter, char *bytes, size_t count, strbuf *text) {
    while (count > 0) {
        char chunk[CHUNK_BYTES], *to = chunk;
        size_t room = sizeof chunk;
        bool is_stuck =
            iconv(converter, &bytes, &count, &to, &room) == (size_t)-1 && errno != E2BIG;
        strbuf_append(text, chunk, sizeof chunk - room);
        if (is_stuck) return false;
    }
    return true;
}

static keel_status fail_encoding(const char *path, const strbuf *before, const char *name,
                                 keel_error *error) {
    size_t line = 1;
    for (size_t i = 0; i < before->length; i++) line += before->data[i] == '\n';
    if (*name)
        return fail(error, KEEL_EINPUT, "%s:%zu: the line is not in %s, which the file names", path,
                    line, name);
    return fail(error, KEEL_EINPUT,
                "%s:%zu: the line is not UTF-8, and its encoding cannot be told; save the file as "
                "UTF-8, or start it like <?xml version=\"1.0\" encoding=\"GBK\"?>",
                path, line);
}

static keel_status decode(const char *path, const strbuf *raw, strbuf *text, keel_error *error) {
    encoding found;
    bool is_marked = find_marked(raw, &found);
    if (!is_marked) found = find_declared(strbuf_text(raw));
    iconv_t converter = iconv_open("UTF-8", is_marked ? found.name : declared_as_meant(found.name));
    if ((intptr_t)converter == -1)
        return errno == ENOMEM
                   ? fail_memory(error)
                   : fail(error, KEEL_EINPUT,
                          "%s: this system does not know the encoding %s; save the file as UTF-8",
                          path, found.name);
    bool is_whole =
        convert(converter, raw->data + found.mark_bytes, raw->length - found.mark_bytes, text);
    (void)iconv_close(converter);
    if (text->failed) return fail_memory(error);
    return is_whole ? KEEL_OK : fail_encoding(path, text, found.name, error);
}

static keel_status read_bytes(byte_source *source, size_t limit, strbuf *raw, keel_error *error) {
    for (size_t got = CHUNK_BYTES; got == CHUNK_BYTES;) {
        char chunk[CHUNK_BYTES];
        TRY(source_read(source, chunk, sizeof chunk, &got, error));
        if (raw->length + got > limit)
            return fail(error, KEEL_EINPUT, "%s is larger than %s, the limit for such a file",
                        source_path(source), show_bytes(limit).text);
        strbuf_append(raw, chunk, got);
        if (raw->failed) return fail_memory(error);
    }
    return raw->length > 0 ? KEEL_OK : fail(error, KEEL_EINPUT, "%s is empty", source_path(source));
}

keel_status xml_text_read(const char *path, size_t limit, strbuf *text, keel_error *error) {
    byte_source *source;
    TRY(source_open(path, &source, error));
    strbuf raw = {0};
    keel_status status = read_bytes(source, limit, &raw, error);
    source_close(source);
    if (status == KEEL_OK) status = decode(path, &raw, text, error);
    strbuf_free(&raw);
    return status;
}
