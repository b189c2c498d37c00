/* What the reader and the writer of safetensors files must agree on. */
#ifndef KEEL_FORMATS_SAFETENSORS_LAYOUT_H
#define KEEL_FORMATS_SAFETENSORS_LAYOUT_H

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "safetensors files are little-endian, and their bytes are used as they are"
#endif

#define METADATA_KEY "__metadata__"

/* The checksum is the 64-bit XXH3 of the whole file, taken while its own digits are all '0'. */
#define CHECKSUM_KEY "keel.checksum"
#define CHECKSUM_LEAD "\"" CHECKSUM_KEY "\":\""
#define CHECKSUM_BLANK "0000000000000000"

enum {
    CHECKSUM_DIGITS = sizeof CHECKSUM_BLANK - 1,
    LENGTH_BYTES = 8, /* of the header's length */
};

#endif
