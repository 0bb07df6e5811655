/* Changes a column's name as connectors and converters do, to make it a valid Avro name. */
#pragma once

#include "freshet/base/arena.h"

typedef enum Sanitising {
    SANITISE_NONE,
    SANITISE_AVRO,         /* field.name.adjustment.mode=avro: unit_price, _2nd */
    SANITISE_AVRO_UNICODE, /* =avro_unicode: unit_u002dprice, _u0032nd */
    SANITISE_CONFLUENT,    /* scrub.invalid.names=true: unit_price, x2nd */
    SANITISE_COUNT
} Sanitising;

/* `name` is UTF-8. None of these can be undone, so declared names are mapped forwards. */
const char *field_name_sanitise(Sanitising how, const char *name, Arena *arena);
