/*
 * Runs a worker's graph without Kafka or PostgreSQL, on a fake clock. The test plays the
 * topic of the `items` source and the target. The project has one table.
 */
#pragma once

#include "engine/graph/graph.h"
#include "support/fake_clock.h"
#include "support/unit.h"

enum { FRESHNESS_MS = 4000, MAX_EVENTS = 64 };

typedef struct Simulation {
    Project *project;
    Store *store;
    ThreadPool *pool;
    Wakeup wakeup;
    Arena arena;
    Graph graph;
    Source *source;
    Table *table;

    /* The topic. Kafka has the events from `low` up to `high`. */
    Event events[MAX_EVENTS];
    int64_t low, high;

    /* The source's last read request. */
    bool is_reading;
    uint64_t epoch;
    int64_t next, until;

    /* What the target holds. */
    StoredTableState stored;
    Offsets stored_offsets;
} Simulation;

/* These are cmocka's setup and teardown. The worker is not started yet. */
int simulation_new(void **state);
int simulation_free(void **state);

#define SIMULATION_TEST(name) cmocka_unit_test_setup_teardown(name, simulation_new, simulation_free)

/* Adds to the topic an event that sets the row's amount. */
void simulation_produce(Simulation *sim, int id, int amount);

/* Opens the graph, claims the table, and tells the source about its topic. */
void simulation_start(Simulation *sim);

/* Closes the graph. Unless it `saves`, all state is lost, as with a lost disk. */
void simulation_stop(Simulation *sim, bool saves);

/* Tells the source where its topic begins and ends now. */
void simulation_describe_topic(Simulation *sim);

/* Returns the batch that the reader would send next; or NULL. Call simulation_free_batch. */
Batch *simulation_fetch(Simulation *sim);
void simulation_free_batch(Batch *batch);

/* Does all that the worker's turns would do by now, short of publishing. */
void simulation_run(Simulation *sim);

/* Returns the publication of the refresh that is due; or NULL, if none is. */
const Publication *simulation_start_refresh(Simulation *sim);

/* Ends that refresh: it commits if `sqlstate` is NULL, and otherwise fails with that code. */
void simulation_end_refresh(Simulation *sim, const char *sqlstate);

/* Runs, and commits a refresh, which must be due by then. */
void simulation_publish(Simulation *sim);
