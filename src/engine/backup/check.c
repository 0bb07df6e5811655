/* Whether a source needs a backup, and whether Kafka keeps the one that it has. */
#include "backup_topic.h"

/*
 * A compacted topic is not enough. It lacks the TOAST values that a row's last event left out, the
 * earlier rows of a keyless source that share a Kafka key, and the good event before a bad one. It
 * also keeps deleted rows whose key has since moved to an added partition.
 */
bool backup_is_needless(BackupClient *client, const char *source_topic, bool *is_needless,
                        Error *err)
{
    Cleanup cleanup;
    if (!browser_cleanup(client->browser, source_topic, &cleanup, err))
        return false;
    *is_needless = cleanup.known && !cleanup.expires && !cleanup.compacts;
    Extent extent = { 0 };
    bool ok = !*is_needless || browser_measure(client->browser, source_topic, &extent, err);
    *is_needless &= offsets_reach(&(Offsets){ 0 }, &extent.low);
    extent_free(&extent);
    return ok;
}

bool backup_is_kept(BackupClient *client, const char *topic, bool *is_kept, Error *err)
{
    Extent extent = { 0 };
    BackupHead head = { 0 };
    bool ok = browser_measure(client->browser, topic, &extent, err);
    *is_kept = offsets_get(&extent.low, 0) == 0 && offsets_get(&extent.high, 0) > 0;
    if (ok && !*is_kept) {
        ok = head_read(client->browser, topic, &head, err);
        *is_kept = head.found && !head_is_trimmed(&head);
    }
    head_free(&head);
    extent_free(&extent);
    return ok;
}

bool backup_check_policy(BackupClient *client, const char *topic, Error *err)
{
    Cleanup cleanup;
    return browser_cleanup(client->browser, topic, &cleanup, err) &&
           cleanup_check_keeps_rows(&cleanup, topic, err);
}

void backup_advise(const char *topic, Error *err)
{
    if (error_is(err, SQLSTATE_DATA_CORRUPTED) && strstr(err->message, topic))
        error_hint(err, "Delete that topic, and restart the worker if the source has stopped.");
}
