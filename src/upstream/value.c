/*
 * Parses values of upstream tables. Only bit strings need more than value_parse: they are packed
 * into the bytes that Debezium sends, and then decoded as in an event.
 */
#include "freshet/upstream/value.h"

#include "freshet/cdc/debezium_types.h"

enum { BIT_OID = 1560, VARBIT_OID = 1562 };

static Bytes pack_bits(Bytes digits, Arena *arena)
{
    size_t len = (digits.len + 7) / 8;
    uint8_t *bytes = arena_zalloc(arena, len);
    for (size_t bit = 0; bit < digits.len; bit++)
        bytes[bit / 8] |= (uint8_t)((digits.data[digits.len - 1 - bit] == '1') << bit % 8);
    return bytes_of(bytes, len);
}

bool upstream_value_parse(const SourceDef *source, const PGresult *result, int row, int field,
                          Type type, Arena *arena, Value *out, Error *err)
{
    Bytes text = bytes_str(PQgetvalue(result, row, field));
    Oid upstream = PQftype(result, field);
    if (!source || (upstream != BIT_OID && upstream != VARBIT_OID) || type.id == TYPE_BOOL)
        return value_parse(type, text, NULL, arena, out, err);
    WireType wire = wire_described(source, (size_t)field, bytes_str("io.debezium.data.Bits"), true);
    wire_set_bit_length(&wire, PQfmod(result, field));
    return wire_read_bytes(&wire, pack_bits(text, arena), arena, out, err) &&
           value_apply_typmod(type, false, arena, out, err);
}
