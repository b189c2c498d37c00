#include "formats/tensorboard/event.h"

#include <string.h>

#include "tensorboard.pb-c.h"

enum {
    LENGTH_BYTES = 8,
    CHECKSUM_BYTES = 4,
    EVENT_AT = LENGTH_BYTES + CHECKSUM_BYTES,
    TIME_AT = EVENT_AT + 1, /* after the key of the first field */
};

/* CRC-32C, which zlib lacks, then turned and offset as the format asks. */
static uint32_t masked_checksum(const uint8_t *bytes, size_t count) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < count; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? UINT32_C(0x82f63b78) : 0);
    }
    crc = ~crc;
    return (crc >> 15 | crc << 17) + UINT32_C(0xa282ead8);
}

static void put_little_endian(uint8_t *at, uint64_t number, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) at[i] = (uint8_t)(number >> 8 * i);
}

static void append_checksum(uint8_t *bytes, size_t count) {
    put_little_endian(bytes + count, masked_checksum(bytes, count), CHECKSUM_BYTES);
}

static size_t pack(const scalar_event *event, double time, uint8_t *bytes) {
    Tensorboard__Value values[MOST_EVENT_SCALARS], *listed[MOST_EVENT_SCALARS];
    for (size_t i = 0; i < event->count; i++) {
        tensorboard__value__init(listed[i] = &values[i]);
        values[i].tag = (char *)event->scalars[i].tag.text; /* protobuf-c takes no const */
        values[i].simple_value = event->scalars[i].value;
    }
    Tensorboard__Summary summary = TENSORBOARD__SUMMARY__INIT;
    summary.n_value = event->count;
    summary.value = listed;
    Tensorboard__Event message = TENSORBOARD__EVENT__INIT;
    message.wall_time = time;
    message.step = event->step;
    if (event->count > 0)
        message.summary = &summary;
    else
        message.file_version = "brain.Event:2";
    return tensorboard__event__pack(&message, bytes);
}

event_record event_encode(const scalar_event *event, double time) {
    event_record record;
    size_t length = pack(event, time, record.bytes + EVENT_AT);
    put_little_endian(record.bytes, length, LENGTH_BYTES);
    append_checksum(record.bytes, LENGTH_BYTES);
    append_checksum(record.bytes + EVENT_AT, length);
    record.size = EVENT_AT + length + CHECKSUM_BYTES;
    return record;
}

bool event_record_holds(const event_record *record, const scalar_event *event) {
    double time;
    memcpy(&time, record->bytes + TIME_AT, sizeof time);
    event_record wanted = event_encode(event, time);
    return record->size == wanted.size && memcmp(record->bytes, wanted.bytes, wanted.size) == 0;
}
