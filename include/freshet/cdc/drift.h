/* Records schema drift: how a source's events differ from its definition, though still readable. */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/buf.h"

typedef enum DriftKind { DRIFT_UNDECLARED, DRIFT_MISSING, DRIFT_WIDER, DRIFT_KIND_COUNT } DriftKind;

enum { DRIFT_NAMES_MAX = 100 }; /* for each kind; further names are not recorded */

/* A zeroed Drift is empty. Nothing is ever removed, since partitions mix old and new events. */
typedef struct Drift {
    Bytes *names[DRIFT_KIND_COUNT];
    size_t counts[DRIFT_KIND_COUNT];
    Buf text;
    Arena arena;
} Drift;

void drift_note(Drift *drift, DriftKind kind, Bytes name);
void drift_free(Drift *drift);

/* Notes all that `other` has. */
void drift_add(Drift *drift, const Drift *other);

/* The number of names, of all kinds. */
size_t drift_count(const Drift *drift);

/* Describes the drift in one line, or NULL if there is none. Valid until the next drift_note. */
const char *drift_text(const Drift *drift);
