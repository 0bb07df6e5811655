/*
 * Replaces a source's mirror, at the end of a bootstrap, a resync or a change of its offsets.
 *
 * Each function submits a draft (see state/mirror_draft.h) and asks the worker to open its graph
 * again. The source then takes the draft for its state, and the tables that depend on it are built
 * anew. Until then nothing has changed. Call them only if requests_can_reopen.
 */
#pragma once

#include "engine/graph/requests.h"
#include "engine/source/source.h"

/* The draft holds the upstream table as of `snapshot`, and needs no event from before `from`. */
void mirror_replace_from_bootstrap(WorkerRequests *requests, const Source *source,
                                   const char *draft_prefix, const BootstrapSnapshot *snapshot,
                                   const Offsets *from, bool differs_from_topic);

/* The new mirror starts empty, at a snapshot that begins at `from`. */
void mirror_replace_from_snapshot(WorkerRequests *requests, const Source *source,
                                  const Offsets *from);

/* The new mirror starts empty, and simply reads on from there. */
void mirror_replace_from_offsets(WorkerRequests *requests, const Source *source,
                                 const Offsets *from);
