/* Checks whether a source needs a backup, and whether Kafka is keeping the backup that it has. */
#include "backup_topic.h"

/*
 * A source whose topic is compacted still needs a backup. Such a topic lacks the TOAST values that
 * a row's last event left out, the earlier rows of a keyless source that share a Kafka key, and the
 * good event before a bad one. It also keeps deleted rows whose key has since moved to an added
 * partition. A list or a pattern always needs one, since its topics are deleted as a matter of
 * course.
 */
bool backup_is_unnecessary(BackupClient *client, const char *source_topic, bool *is_unnecessary,
                           Error *err)
{
    PartitionMap partitions;
    bool is_set = !partition_map_parse(source_topic, &partitions) || partitions.is_set;
    partition_map_free(&partitions);
    *is_unnecessary = false;
    if (is_set)
        return true;
    CleanupPolicy cleanup;
    if (!blocking_reader_cleanup_policy(client->reader, source_topic, &cleanup, err))
        return false;
    *is_unnecessary = cleanup.known && !cleanup.expires && !cleanup.compacts;
    Watermarks watermarks = { 0 };
    bool ok = !*is_unnecessary ||
              blocking_reader_watermarks(client->reader, source_topic, &watermarks, err);
    *is_unnecessary &= offsets_are_at_start(&watermarks.low);
    watermarks_free(&watermarks);
    return ok;
}

bool backup_is_intact(BackupClient *client, const char *topic, bool *is_intact, Error *err)
{
    Watermarks watermarks = { 0 };
    BackupHead head = { 0 };
    bool ok = blocking_reader_watermarks(client->reader, topic, &watermarks, err);
    *is_intact = offsets_get(&watermarks.low, 0) == 0 && offsets_get(&watermarks.high, 0) > 0;
    if (ok && !*is_intact) {
        ok = backup_head_read(client->reader, topic, &head, err);
        *is_intact = head.found && !backup_head_is_trimmed(&head);
    }
    backup_head_free(&head);
    watermarks_free(&watermarks);
    return ok;
}

bool backup_check_policy(BackupClient *client, const char *topic, Error *err)
{
    CleanupPolicy cleanup;
    return blocking_reader_cleanup_policy(client->reader, topic, &cleanup, err) &&
           cleanup_policy_check_keeps_rows(&cleanup, topic, err);
}

void backup_add_hint(const char *topic, Error *err)
{
    if (error_is(err, SQLSTATE_DATA_CORRUPTED) && strstr(err->message, topic))
        error_hint(err, "Delete that topic, and restart the worker if the source has stopped.");
}
