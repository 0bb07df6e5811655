/* Skips Avro values, and steps through arrays and maps. The rest of datum.h is inline. */
#include "datum.h"

bool avro_next_item(AvroIn *in, uint64_t *left)
{
    if (*left == 0) {
        int64_t count = avro_take_long(in);
        *left = count < 0 ? 0 - (uint64_t)count : (uint64_t)count;
        if (count < 0)
            avro_take_long(in); /* the block's size */
        /* Every item takes a byte at least. */
        if (*left > avro_left(in))
            avro_fail(in, "it ends too soon");
    }
    return !in->fault && *left && (*left)--;
}

void avro_skip_value(AvroIn *in, const AvroType *type)
{
    const AvroMember *member;
    switch (type->kind) {
    case AVRO_KIND_NULL:
        break;
    case AVRO_KIND_BOOLEAN:
        avro_take_boolean(in);
        break;
    case AVRO_KIND_INT:
        avro_take_int(in);
        break;
    case AVRO_KIND_LONG:
        avro_take_long(in);
        break;
    case AVRO_KIND_FLOAT:
    case AVRO_KIND_DOUBLE:
        avro_take_real(in, type->kind);
        break;
    case AVRO_KIND_BYTES:
    case AVRO_KIND_STRING:
        avro_take_sized(in);
        break;
    case AVRO_KIND_FIXED:
        avro_take_fixed(in, type->count);
        break;
    case AVRO_KIND_ENUM:
    case AVRO_KIND_UNION:
        member = avro_take_member(in, type);
        if (member && member->type)
            avro_skip_value(in, member->type);
        break;
    case AVRO_KIND_ARRAY:
    case AVRO_KIND_MAP:
        for (uint64_t left = 0; avro_next_item(in, &left);) {
            if (type->kind == AVRO_KIND_MAP)
                avro_take_sized(in);
            avro_skip_value(in, type->members->type);
        }
        break;
    case AVRO_KIND_RECORD:
        for (size_t i = 0; i < type->count && !type->is_empty; i++)
            avro_skip_value(in, type->members[i].type);
        break;
    }
}

bool avro_finish(const AvroIn *in, Error *err)
{
    if (in->fault)
        return error_set(err, SQLSTATE_INVALID_BINARY, "the Avro datum does not fit its schema: %s",
                         in->fault);
    if (in->at != in->end)
        return error_set(err, SQLSTATE_INVALID_BINARY,
                         "the Avro datum does not fit its schema: %zu bytes are left over",
                         avro_left(in));
    return true;
}
