/* What any thread can ask a service about itself. service.h starts and stops one. */
#pragma once

#include "freshet/catalog/config.h"
#include "freshet/sql/project.h"

typedef struct Service Service;

typedef struct ServiceOptions {
    const Config *config; /* must outlive the service */
    /* Read to the ends that the topics have at the start, publish every table, and return. */
    bool until_caught_up;
} ServiceOptions;

/* Whether it has claimed its tables. Until then calls fail, after a few seconds, with the cause. */
bool service_is_ready(Service *service);

const Config *service_config(const Service *service);

/* The definitions in force, which stay valid until the caller's project_free. */
Project *service_project(Service *service);
