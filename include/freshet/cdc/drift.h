/* How a source's events have been seen to differ from its definition, though they could be read. */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/buf.h"

typedef enum DriftKind { DRIFT_UNDECLARED, DRIFT_MISSING, DRIFT_WIDER, DRIFT_KIND_COUNT } DriftKind;

enum { DRIFT_NAMES_MAX = 100 }; /* of each kind; more are not noted */

/* A zeroed Drift has none. It only grows, since partitions mix older events with newer ones. */
typedef struct Drift {
    Bytes *names[DRIFT_KIND_COUNT];
    size_t counts[DRIFT_KIND_COUNT];
    Buf text;
    Arena arena;
} Drift;

void drift_note(Drift *drift, DriftKind kind, Bytes name);
void drift_free(Drift *drift);

/* One line, or NULL. It is valid until the next note. */
const char *drift_text(const Drift *drift);
