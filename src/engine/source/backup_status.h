/* The status of one source's backup and restore. The code in backup/ does the work. */
#pragma once

#include "freshet/base/error.h"
#include "freshet/kafka/offsets.h"

/* It starts zeroed. */
typedef struct BackupStatus {
    bool is_restoring; /* the source waits to learn whether it has a backup, or for that backup */
    Error problem;     /* what delays the restore, or why the backup fails */
    bool is_tracked;   /* changes to the source's state are being noted for the next backup */
    Offsets sent; /* the offsets of the last backup; empty before the first, and after a repair */
    int64_t recheck_ms; /* until then, by the steady clock, the source is taken to need no backup */
} BackupStatus;

void backup_status_free(BackupStatus *status);

void backup_status_set_restoring(BackupStatus *status, bool is_restoring);
void backup_status_set_tracked(BackupStatus *status, bool is_tracked);

/* Copies the error. One that is not set clears the problem. */
void backup_status_set_problem(BackupStatus *status, const Error *problem);

void backup_status_note_sent(BackupStatus *status, const Offsets *offsets);

/* The state has changed although its offsets have not, so it must be sent again. */
void backup_status_note_repair(BackupStatus *status);

void backup_status_note_unnecessary(BackupStatus *status, int64_t recheck_ms);
