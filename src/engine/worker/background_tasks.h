/* What works for a worker beside its graph, and outlasts graphs. All calls are the engine's. */
#pragma once

#include "dead_letter.h"
#include "engine/monitor/health.h"
#include "engine/repair/repair_coordinator.h"
#include "freshet/kafka/bookmarks.h"

typedef struct Staff {
    const Config *config;
    RepairCoordinator *coordinator;
    DeadLetterSender *sender;
    Pulse *pulse; /* NULL if heartbeats are not watched */
    Bookmarks *bookmarks;
    int64_t bookmarks_ms; /* when they are next due */
    WorkerHealth health;
} Staff;

/* Call staff_dismiss either way. */
bool staff_hire(Staff *staff, const Config *config, Store *store, Wakeup *wakeup, Error *err);
void staff_dismiss(Staff *staff);

/* Before each report: notes silence in the feeds, and now and then tells Kafka their offsets. */
void staff_do_rounds(Staff *staff, Graph *graph, int64_t now_ms);

/* After the last publication. */
void staff_finish(Staff *staff, Graph *graph);
