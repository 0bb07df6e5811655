/*
 * How far a table's result has been published.
 *
 * The deltas that a table's operators emit add up in *pending*, the net changes since it was last
 * published. Publishing has two steps, because writing the changes can fail, or end with an unknown
 * outcome. *Sealing* sets the pending changes apart and gives them to an Output, while newer
 * changes gather beside them. The sealed changes are kept, in checkpoints too, until the driver
 * confirms or unseals them.
 */
#pragma once

#include "freshet/base/buf.h"
#include "freshet/types/checksum.h"

typedef struct Result {
    /* Nothing is confirmed since the build began, so pending has every row. */
    bool awaits_first_refresh;
    Checksum published; /* of the confirmed rows, to which pending is a change */
    bool is_sealed;     /* for the driver, this is true from the start of the barrier that seals */
    Checksum sealed;    /* what `published` will be if the sealed changes are confirmed */
} Result;

#define EMPTY_RESULT ((Result){ .awaits_first_refresh = true })

void result_note_confirmed(Result *result);

void result_save(const Result *result, Buf *out);
void result_load(Result *result, Bytes *in);
