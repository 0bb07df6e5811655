/*
 * Runs a project's tables over event files or ranges of topics, on private state. It drives the
 * same dataflow as a worker, and publishes to sorted rows in place of the target.
 */
#pragma once

#include "freshet/engine/replay_options.h"
#include "freshet/engine/topic_range.h"

typedef struct Replay Replay;

/* For each of the project's tables, whether it is shown, or is read by one that is. */
const bool *replay_needed(Arena *arena, const ReplayOptions *options);

Replay *replay_new(const ReplayOptions *options, Error *err);
void replay_free(Replay *replay);

/* Applies a file's events, after those of the files before it. "-" is standard input. */
bool replay_file(Replay *replay, const SourceDef *source, const char *path, Error *err);

/* The same for a range of the source's topic. It leaves out what a recording has covered. */
bool replay_range(Replay *replay, BlockingReader *reader, const TopicRange *range, Error *err);

/* Whether any of the replayed tables scans the source. */
bool replay_reads(const Replay *replay, const SourceDef *source);

/*
 * Call it after the last event. It fails if a table reads a source or column that is in doubt, or
 * has failing rows. It logs the rows that on_error skips.
 */
bool replay_finish(Replay *replay, Error *err);

RowCursor replay_result(Replay *replay, const ProjectTable *table);

/* Fails if state could not be read back from disk, so that rows may have been missed. */
bool replay_check(Replay *replay, Error *err);
