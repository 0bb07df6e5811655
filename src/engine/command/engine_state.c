/* Tells any thread what the engine's watch shows. */
#include "engine/service/service_internal.h"

int64_t service_stuck_ms(Service *service, Error *reason)
{
    return engine_watch_stuck_ms(engine_calls_watch(service->calls), reason);
}

bool service_has_saved(Service *service)
{
    return engine_calls_watch(service->calls)->has_saved;
}
