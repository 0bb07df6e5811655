/* One record of a topic, or of a file that stands in for one. */
#pragma once

#include "freshet/base/bytes.h"

typedef struct Message {
    int32_t partition;
    int64_t offset;
    Bytes key;   /* empty if there is none */
    Bytes value; /* empty for a tombstone */
} Message;
