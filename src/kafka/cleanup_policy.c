/* Checks that a topic's cleanup policy does not delete rows. */
#include "freshet/kafka/cleanup_policy.h"

#include "freshet/base/bytes.h"

bool cleanup_policy_check_keeps_rows(const CleanupPolicy *cleanup, const char *topic, Error *err)
{
    if (!cleanup->expires)
        return true;
    error_fill(err, SQLSTATE_WRONG_STATE,
               "topic \"%s\" has cleanup.policy=%s, so Kafka deletes rows that have not changed "
               "for a while",
               topic, cleanup->compacts ? "compact,delete" : "delete");
    error_hint(err, "Set the topic's cleanup.policy to compact. Freshet then writes again what is "
                    "missing.");
    return false;
}

CleanupPolicy cleanup_policy_merge(CleanupPolicy a, CleanupPolicy b)
{
    if (!a.known || !b.known)
        return (CleanupPolicy){ 0 };
    return (CleanupPolicy){ .known = true,
                            .compacts = a.compacts || b.compacts,
                            .expires = a.expires || b.expires,
                            .delete_retention_ms =
                                MIN(a.delete_retention_ms, b.delete_retention_ms) };
}
