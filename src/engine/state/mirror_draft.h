/*
 * A draft is a complete new state for a source, which a bootstrap, a resync or a restore prepares
 * under a prefix of its own. The source is not affected until the draft has been submitted and the
 * source is opened again; then the draft replaces its state in one step.
 */
#pragma once

#include "freshet/state/store.h"

enum { DRAFT_PREFIX_SIZE = 24 };

/* Generates a random prefix for a new draft. */
void mirror_draft_name(char prefix[DRAFT_PREFIX_SIZE]);

/* Removes the drafts that were never submitted. */
void mirror_draft_drop_all(Store *store);

/*
 * Submits the draft. When the source is next opened, the draft becomes the state under `prefix`,
 * and `record` becomes its record in the state directory.
 */
void mirror_draft_submit(Store *store, const char *draft_prefix, const char *prefix, Bytes record);

/*
 * Puts in place the draft that was submitted for this source, and returns its prefix, which may be
 * that of an earlier definition. Returns NULL if there is no draft.
 */
const char *mirror_draft_adopt(Store *store, const char *source_prefix, Arena *arena);
