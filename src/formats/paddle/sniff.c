#include "formats/paddle/sniff.h"

#include <string.h>

#include "base/files.h"
#include "base/paths.h"

enum { HEAD_BYTES = 16 };

/* A block, its length, and then its index of 0 and its parent of -1. */
static bool starts_program(const unsigned char *head) {
    size_t at = 1;
    while (at < 5 && head[at] >= 0x80) at++;
    return head[0] == 0x0A && memcmp(head + at + 1, "\x08\x00\x10\xFF\xFF", 5) == 0;
}

/* A version of 0, and a small count of LoD levels. */
static bool starts_tensor(const unsigned char *head) {
    return memcmp(head, "\0\0\0\0", 4) == 0 && memcmp(head + 5, "\0\0\0\0\0\0\0", 7) == 0;
}

paddle_content paddle_sniff(const char *path) {
    static const struct {
        const char *start;
        paddle_content content;
    } kinds[] = {
        {"{\"", CONTENT_JSON},
        {"{\n", CONTENT_JSON},
        {"{\r\n", CONTENT_JSON},
        {"\x80\x02}", CONTENT_PICKLE},
        {"\x80\x03}", CONTENT_PICKLE},
        {"\x80\x04\x95", CONTENT_PICKLE},
        {"\x80\x05\x95", CONTENT_PICKLE},
        {"PK\3\4", CONTENT_ARCHIVE},
        {"\x1F\x8B\x08", CONTENT_ARCHIVE},
        {"version https:", CONTENT_LFS_POINTER},
        {"<!", CONTENT_WEB_PAGE},
        {"<html", CONTENT_WEB_PAGE},
    };
    unsigned char head[HEAD_BYTES] = {0};
    size_t size = file_peek(path, head, sizeof head);
    if (starts_program(head)) return CONTENT_PROGRAM;
    if (size == sizeof head && starts_tensor(head)) return CONTENT_TENSORS;
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (memcmp(head, kinds[i].start, strlen(kinds[i].start)) == 0) return kinds[i].content;
    return CONTENT_OTHER;
}

keel_status paddle_expect(const char *path, paddle_content wanted, keel_error *error) {
    static const char *const verdicts[] = {
        [CONTENT_PROGRAM] = "holds a program, and tensors are wanted",
        [CONTENT_TENSORS] = "holds tensors, and a program is wanted",
        [CONTENT_JSON] = "is JSON, as Paddle 3 writes a program, and Keel reads the .pdmodel form; "
                         "export the model again with FLAGS_enable_pir_api=0 in the environment",
        [CONTENT_PICKLE] = "is a Python pickle, which can run code, so Keel does not open it; load "
                           "it in Paddle, and save the model with paddle.jit.save or "
                           "save_inference_model",
        [CONTENT_ARCHIVE] = "is an archive; unpack it first",
        [CONTENT_LFS_POINTER] = "is a pointer of Git LFS, and `git lfs pull` fetches the file",
        [CONTENT_WEB_PAGE] = "looks like a web page about the file, so download it again",
    };
    paddle_content found = paddle_sniff(path);
    /* A pickle need not start in any one way. */
    if (found == CONTENT_OTHER && (has_suffix(path, ".pdparams") || has_suffix(path, ".pdopt")))
        found = CONTENT_PICKLE;
    if (found == wanted || found == CONTENT_OTHER) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s %s", path, verdicts[found]);
}
