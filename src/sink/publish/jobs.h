/*
 * The function that carries out each kind of job in target.h. Each runs on one of the threads of
 * job_pool.c, over a connection that is already open.
 */
#pragma once

#include "freshet/pg/pg.h"
#include "freshet/sink/target.h"
#include "sink/destination/topic_producer.h"

/* What a job borrows from the thread that runs it. */
typedef struct JobContext {
    Pg *pg;
    TopicProducers *topic_producers; /* shared by all the threads */
    size_t history_size;             /* how many refreshes of each table the history keeps */
} JobContext;

bool claim_run(Pg *pg, Claim *claim, Error *err);
bool refresh_run(const JobContext *context, Refresh *refresh, Error *err);
bool status_report_run(const JobContext *context, StatusReport *report, Error *err);

/* The fourth kind, id_allocation_run, is in id_mappings.h, because users' queries run it too. */
