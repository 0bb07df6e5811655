/*
 * Locks the definitions: first with the cluster's lock in the target, and then with the service's
 * own mutex.
 */
#include "definitions_lock.h"

#include "definitions.h"
#include "freshet/engine/peers.h"

enum { NOTIFY_TIMEOUT_MS = 10000 };

/*
 * The mutex is taken last, so that this worker can apply a peer's change while it waits for the
 * cluster's lock.
 */
bool service_lock(Service *service, Error *err)
{
    if (!service->cluster)
        return service_lock_locally(service, err);
    if (!cluster_lock(service->cluster, err))
        return false;
    if (service_lock_locally(service, err)) {
        service->has_changed = false;
        if (definitions_reload_stored(service, err))
            return true;
        service_unlock_locally(service);
    }
    cluster_unlock(service->cluster);
    return false;
}

/* Errors are ignored: a worker that does not answer finds the change by itself later. */
static void notify_peers(Service *service)
{
    json_t *peers = peers_list(service);
    for (size_t i = 0; i < json_array_size(peers); i++) {
        Error ignored = { 0 };
        PeerCall call = { json_string_value(json_array_get(peers, i)), "POST", "/api/v1/follow",
                          .timeout_ms = NOTIFY_TIMEOUT_MS };
        json_decref(peers_call(service, &call, &ignored));
        error_clear(&ignored);
    }
    json_decref(peers);
}

void service_unlock(Service *service)
{
    bool has_changed = service->has_changed;
    service_unlock_locally(service);
    if (!service->cluster)
        return;
    cluster_unlock(service->cluster);
    if (has_changed)
        notify_peers(service);
}
