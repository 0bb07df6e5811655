/* Manages the state folder: its lock, its format version, and the checkpoints in it. */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/error.h"

typedef struct StateFolder {
    Arena arena;
    const char *path;
    const char *live_path;    /* the database in use */
    const char *staging_path; /* where a checkpoint is made before folder_commit */
    bool temporary;           /* folder_close removes all of it */
    int lock_fd, dir_fd;
    uint64_t checkpoint; /* the newest checkpoint's number; 0 if there is none */
} StateFolder;

/* Locks the folder, and makes the live database a copy of the newest checkpoint, if any. */
StateFolder *folder_open(const char *path, Error *err);

/*
 * Creates a temporary folder whose live database is a copy of the newest checkpoint in `path`. A
 * worker may be using `path`. Returns NULL, with no error, if there is no checkpoint.
 */
StateFolder *folder_snapshot(const char *path, Error *err);

/* Removes the live database, which must already be closed, and releases the lock. */
void folder_close(StateFolder *folder);

/* Removes leftovers, so that a new checkpoint can be written at `staging_path`. */
bool folder_stage(const StateFolder *folder, Error *err);

/* Makes the staged checkpoint the newest, durably, and removes the older ones. */
bool folder_commit(StateFolder *folder, Error *err);

/* Sets an error that says that the state in `path` is damaged, and what to do. Returns false. */
bool folder_damaged(const char *path, const char *cause, Error *err);

/* Adds a hint to the error if it is about a full disk. */
void folder_hint_if_disk_full(Error *err);
