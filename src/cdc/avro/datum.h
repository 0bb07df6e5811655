/*
 * Reads Avro's binary encoding, and checks all of it. The first fault is remembered and ends the
 * input; every later read yields zero or nothing. So a caller checks once, at the end.
 */
#pragma once

#include "freshet/cdc/avro_schema.h"

typedef struct AvroIn {
    const uint8_t *at;
    const uint8_t *end;
    const char *fault; /* NULL until there is a fault */
} AvroIn;

static inline AvroIn avro_in(Bytes bytes)
{
    return (AvroIn){ bytes.data, bytes.len ? bytes.data + bytes.len : bytes.data, NULL };
}

static inline size_t avro_left(const AvroIn *in)
{
    return (size_t)(in->end - in->at);
}

static inline void avro_fail(AvroIn *in, const char *fault)
{
    if (!in->fault)
        in->fault = fault;
    in->at = in->end;
}

static inline int64_t avro_take_long(AvroIn *in)
{
    uint64_t zigzag = 0;
    for (unsigned shift = 0; in->at != in->end && shift < 64; shift += 7) {
        uint64_t byte = *in->at++;
        zigzag |= (byte & 0x7f) << shift;
        if (byte < 0x80) {
            if (shift == 63 && byte > 1)
                break;
            return (int64_t)((zigzag >> 1) ^ (0 - (zigzag & 1)));
        }
    }
    avro_fail(in, in->at == in->end ? "it ends too soon" : "a number is too long");
    return 0;
}

static inline int64_t avro_take_int(AvroIn *in)
{
    int64_t value = avro_take_long(in);
    if (value != (int32_t)value)
        avro_fail(in, "an int has more than 32 bits");
    return value;
}

static inline Bytes avro_take_fixed(AvroIn *in, uint64_t len)
{
    if (len > avro_left(in)) {
        avro_fail(in, "it ends too soon");
        return (Bytes){ 0 };
    }
    Bytes bytes = bytes_of(in->at, len);
    if (len)
        in->at += len;
    return bytes;
}

/* Takes a string, or bytes. */
static inline Bytes avro_take_sized(AvroIn *in)
{
    return avro_take_fixed(in, (uint64_t)avro_take_long(in));
}

static inline bool avro_take_boolean(AvroIn *in)
{
    Bytes byte = avro_take_fixed(in, 1);
    if (byte.len && byte.data[0] > 1)
        avro_fail(in, "a boolean is neither 0 nor 1");
    return byte.len && byte.data[0];
}

/* Takes a float or a double. */
static inline double avro_take_real(AvroIn *in, AvroKind kind)
{
    Bytes bytes = avro_take_fixed(in, kind == AVRO_KIND_FLOAT ? sizeof(float) : sizeof(double));
    float narrow = 0;
    double wide = 0;
    if (bytes.len == sizeof narrow)
        memcpy(&narrow, bytes.data, sizeof narrow);
    else if (bytes.len == sizeof wide)
        memcpy(&wide, bytes.data, sizeof wide);
    return kind == AVRO_KIND_FLOAT ? narrow : wide;
}

/* Takes a union's branch or an enum's symbol. Returns NULL after a fault. */
static inline const AvroMember *avro_take_member(AvroIn *in, const AvroType *type)
{
    uint64_t index = (uint64_t)avro_take_long(in);
    if (index >= type->count)
        avro_fail(in, "a union or an enum has no such member");
    return in->fault ? NULL : &type->members[index];
}

/* Whether an array or a map has another item. `*left` starts at 0, and counts down each block. */
bool avro_next_item(AvroIn *in, uint64_t *left);

void avro_skip_value(AvroIn *in, const AvroType *type);

/* Fails if there was a fault, or if bytes remain, which is how a wrong schema most often shows. */
bool avro_finish(const AvroIn *in, Error *err);
