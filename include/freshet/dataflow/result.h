/*
 * What becomes of the deltas that a table's pipeline emits. They add up in *pending*, the net
 * changes since the table was last published. If other tables read this one, they also go into a
 * mirror of the whole result, which serves those tables as a source's mirror does.
 *
 * Publishing has two steps, because writing the changes can fail, or end with an unknown outcome.
 * result_seal sets the pending changes apart and gives them to an Output, while newer changes
 * gather beside them. The sealed changes are kept, in checkpoints too, until the driver calls
 * result_confirm or result_unseal.
 */
#pragma once

#include "freshet/dataflow/edge.h"
#include "freshet/dataflow/output.h"
#include "freshet/sql/project.h"
#include "freshet/types/checksum.h"

typedef struct Result {
    struct Pending *pending;
    SourceDef mirror_def;
    Mirror *mirror; /* NULL unless other tables read this one */
    EdgeList edges; /* to those tables */

    /* A checkpoint holds the rest. */
    bool awaits_first_refresh; /* nothing is confirmed since the build began, so pending has every
                                  row */
    Checksum published;        /* of the confirmed rows, to which pending is a change */
    bool is_sealed;
    Checksum sealed; /* what `published` will be if the sealed changes are confirmed */
} Result;

/* Writes the pending changes to `output`, unless that is NULL, and sets `sealed`. */
void result_seal(Result *result, const Output *output);

/* The sealed changes have been written, so they are forgotten. */
void result_confirm(Result *result);

/* The sealed changes have not been written, so they become pending again. */
void result_unseal(Result *result);

/* Whether there are changes that have not been sealed. */
bool result_has_changes(const Result *result);

/* The rest is for table_node.c. */

void result_init(Result *result, const ProjectTable *spec, Store *store);
void result_open_pending(Result *result, const ProjectTable *spec, Store *store,
                         const char *prefix);
void result_open_mirror(Result *result, Store *store, const char *prefix);
void result_close(Result *result);

/* Takes a delta from the pipeline. This is a pipeline's `emit`, with a Result as its context. */
void result_take(void *context, const Delta *delta);

/* For a rebuild: closes pending, and retracts every row from the tables that read this one. */
void result_reset(Result *result);

void result_save(const Result *result, Buf *out);
void result_load(Result *result, Bytes *in);
