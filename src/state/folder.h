/* The state folder: its lock, its format version, and the checkpoints in it. */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/error.h"

typedef struct Folder {
    Arena arena;
    const char *path;
    const char *live_path;    /* the database in use */
    const char *staging_path; /* where a checkpoint is made before folder_commit */
    bool temporary;           /* folder_close removes all of it */
    int lock_fd, dir_fd;
    uint64_t checkpoint; /* the newest one's number; 0 if there is none */
} Folder;

/* Locks the folder, and makes the live database a copy of the newest checkpoint, if any. */
Folder *folder_open(const char *path, Error *err);

/*
 * A temporary folder whose live database is a copy of the newest checkpoint in `path`, which a
 * worker may be using. Gives NULL, with no error, if there is no checkpoint.
 */
Folder *folder_snapshot(const char *path, Error *err);

/* Removes the live database, which must be closed. */
void folder_close(Folder *folder);

/* Clears the way for a new checkpoint at `staging_path`. */
bool folder_stage(const Folder *folder, Error *err);

/* Makes the staged checkpoint the newest, durably, and removes the older ones. */
bool folder_commit(Folder *folder, Error *err);

/* Reports that the state in `path` cannot be trusted, with the remedy. Returns false. */
bool folder_damaged(const char *path, const char *cause, Error *err);

/* Says what to do, if the error is about a full disk. */
void folder_advise(Error *err);
