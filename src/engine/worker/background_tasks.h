/* The work that goes on beside a worker's graph, on other threads. It outlasts graphs. */
#pragma once

#include "dead_letter_sender.h"
#include "engine/repair/repair_coordinator.h"
#include "group_offsets.h"

typedef struct BackgroundTasks {
    const Config *config;
    RepairCoordinator *repairs;
    DeadLetterSender *dead_letters;
    GroupOffsets *group_offsets;
    HeartbeatWatch *heartbeat_watch; /* NULL if the connector's heartbeats are not watched */
} BackgroundTasks;

/* Call background_tasks_stop even if this fails. */
bool background_tasks_start(BackgroundTasks *tasks, const Config *config, Store *store,
                            Wakeup *wakeup, Error *err);
void background_tasks_stop(BackgroundTasks *tasks);

/* Call it for each new graph, before that reads anything. */
void background_tasks_attach(BackgroundTasks *tasks, Graph *graph);

/*
 * Call it before each report. It marks the sources whose connector is silent, and commits offsets.
 */
void background_tasks_poll(BackgroundTasks *tasks, Graph *graph, int64_t now_ms);
