/* Gives each thread its own connections. */
#include "upstream_tasks.h"

#include "freshet/base/memory.h"

static const struct {
    const char *name;
    BackgroundFunction *run;
} threads[] = { { "catalog-watch", catalog_watch_run },
                { "value-lookups", value_lookups_run },
                { "reconciler", reconciler_run } };

struct UpstreamTasks {
    UpstreamTask items[COUNT_OF(threads)];
};

UpstreamTasks *upstream_tasks_start(const UpstreamTaskOptions *options)
{
    if (options->configs->count == 0)
        return NULL;
    UpstreamTasks *tasks = MEM_NEW(UpstreamTasks, 1);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        UpstreamTask *task = &tasks->items[i];
        task->options = *options;
        task->databases = databases_new(options->configs);
        background_init(&task->thread);
        background_start(&task->thread, threads[i].name, threads[i].run, task);
    }
    return tasks;
}

void upstream_tasks_stop(UpstreamTasks *tasks)
{
    for (size_t i = 0; tasks && i < COUNT_OF(threads); i++) {
        background_request_stop(&tasks->items[i].thread);
        databases_cancel(tasks->items[i].databases);
    }
    for (size_t i = 0; tasks && i < COUNT_OF(threads); i++) {
        background_destroy(&tasks->items[i].thread);
        databases_free(tasks->items[i].databases);
    }
    free(tasks);
}
