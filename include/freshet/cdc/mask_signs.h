/*
 * Tells from the repairs that a mirror seems to need whether its connector masks, hashes or
 * shortens a column. Such repairs would bring in the values that the connector withholds.
 */
#pragma once

#include "freshet/base/error.h"
#include "freshet/catalog/definition.h"
#include "freshet/types/delta.h"

#define SQLSTATE_MASKED "55F04"

typedef struct MaskSigns MaskSigns;

/*
 * Text that is only the start of the upstream value may as well have missed an update. So that
 * counts only if the source `may_be_shortened`.
 */
MaskSigns *mask_signs_new(const SourceDef *source, bool may_be_shortened);
void mask_signs_free(MaskSigns *signs);

/* Call it for all of the mirror's rows, before the calls that follow. */
void mask_signs_add_mirrored(MaskSigns *signs, const Delta *rows);

/* A keyed row would be replaced. */
void mask_signs_add_update(MaskSigns *signs, Bytes stored_row, Bytes upstream_row);

/* A keyless row would gain that many copies, or lose them if `count` is negative. */
void mask_signs_add_copies(MaskSigns *signs, Bytes row, int64_t count);

/* Fails with SQLSTATE_MASKED if a column looks masked. The error quotes no value. */
bool mask_signs_check(const MaskSigns *signs, Error *err);

/* Whether the one row has asterisks or a digest where the database has other text. */
bool row_may_be_masked(const Schema *schema, Bytes stored_row, Bytes upstream_row);
