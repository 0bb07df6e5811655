/* The engine calls with which a service changes its worker's definitions. */
#pragma once

#include "service_internal.h"

/*
 * Stops the groups of the tables that the change drops or renames, and returns once they have no
 * job in the target. One of the next two functions must follow.
 */
bool change_calls_stop_tables(Service *service, const CatalogChange *change, Error *err);

/* For a change that could not be committed. */
void change_calls_resume_tables(Service *service);

typedef struct ProjectRequest {
    const Project *project;
    bool waits;                  /* until the worker runs the project */
    const Name *dropped_sources; /* their state is then removed */
    size_t dropped_source_count;
} ProjectRequest;

bool change_calls_switch(Service *service, const ProjectRequest *request, Error *err);
