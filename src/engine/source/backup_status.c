/* Stores a source's backup status. */
#include "backup_status.h"

void backup_status_free(BackupStatus *status)
{
    error_clear(&status->problem);
    offsets_free(&status->sent);
}

void backup_status_set_restoring(BackupStatus *status, bool is_restoring)
{
    status->is_restoring = is_restoring;
}

void backup_status_set_tracked(BackupStatus *status, bool is_tracked)
{
    status->is_tracked = is_tracked;
}

void backup_status_set_problem(BackupStatus *status, const Error *problem)
{
    error_copy(&status->problem, problem);
}

void backup_status_note_sent(BackupStatus *status, const Offsets *offsets)
{
    offsets_copy(&status->sent, offsets);
}

void backup_status_note_repair(BackupStatus *status)
{
    offsets_free(&status->sent);
}

void backup_status_note_unnecessary(BackupStatus *status, int64_t recheck_ms)
{
    status->recheck_ms = recheck_ms;
}
