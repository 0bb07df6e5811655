/*
 * Runs the cluster's two threads. One exchanges this worker's entry in freshet.members for the
 * other workers' entries, every second. The other follows changes to the stored definitions, which
 * can take long.
 */
#include "cluster.h"

#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/hash.h"
#include "freshet/base/json_text.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/sink/cluster_members.h"
#include "freshet/sql/flows.h"

enum { POLL_INTERVAL_MS = 1000, WITHDRAW_WAIT_MS = 1000 };

struct Cluster {
    ClusterOptions options;
    GroupMember *member;
    ClusterMembers *members_connection; /* for the members' thread */
    ClusterMembers *lock_connection;    /* for the lock on the stored definitions */
    pthread_mutex_t definitions_mutex;  /* held for as long as `lock_connection` has the lock */

    atomic_bool is_outdated; /* the stored definitions have changed */
    Background members_thread, definitions_thread;

    pthread_mutex_t mutex; /* guards the next two values, which are replaced but never modified */
    json_t *own_names;     /* of the sources and tables that this worker runs */
    json_t *others;        /* the last result of cluster_members_exchange */
};

/*
 * Returns a deep copy. Sharing the value is not safe, because jansson's reference count does not
 * order one thread's reads before another thread's free.
 */
static json_t *copy_guarded(Cluster *cluster, json_t *const *field)
{
    pthread_mutex_lock(&cluster->mutex);
    json_t *value = json_deep_copy(*field);
    pthread_mutex_unlock(&cluster->mutex);
    return value;
}

static void replace_guarded(Cluster *cluster, json_t **field, json_t *value)
{
    pthread_mutex_lock(&cluster->mutex);
    json_decref(*field);
    *field = value;
    pthread_mutex_unlock(&cluster->mutex);
}

/* Errors are ignored here, because the worker already reports an outage of the target. */
static void exchange_with_members(void *context)
{
    Cluster *cluster = context;
    Error ignored = { 0 };
    while (!cluster->members_thread.stopping) {
        json_t *own_names = copy_guarded(cluster, &cluster->own_names);
        json_t *others = cluster_members_exchange(cluster->members_connection, own_names, &ignored);
        json_decref(own_names);
        if (others && !json_equal(json_object_get(others, "definitions"),
                                  json_object_get(cluster->others, "definitions"))) {
            cluster->is_outdated = true;
            wakeup_signal(&cluster->definitions_thread.wakeup);
        }
        if (others)
            replace_guarded(cluster, &cluster->others, others);
        background_wait(&cluster->members_thread, clock_steady_ms() + POLL_INTERVAL_MS);
    }
    json_decref(cluster_members_exchange(cluster->members_connection, NULL, &ignored));
    error_clear(&ignored);
}

static void follow_definitions(void *context)
{
    Cluster *cluster = context;
    while (!cluster->definitions_thread.stopping) {
        Error err = { 0 };
        if (atomic_exchange(&cluster->is_outdated, false) &&
            !cluster->options.follow_definitions(cluster->options.context, &err))
            cluster->is_outdated = true;
        error_clear(&err);
        background_wait(&cluster->definitions_thread,
                        cluster->is_outdated ? clock_steady_ms() + POLL_INTERVAL_MS : NEVER_MS);
    }
}

Cluster *cluster_new(const ClusterOptions *options, Error *err)
{
    const Config *config = options->config;
    Buf group = { 0 };
    buf_printf(&group, "%s-workers", config->name);
    GroupMember *member = member_new(&config->kafka, buf_str(&group), options->wakeup, err);
    buf_free(&group);
    if (!member)
        return NULL;
    Cluster *cluster = MEM_NEW(Cluster, 1);
    *cluster = (Cluster){ .options = *options,
                          .member = member,
                          .members_connection = cluster_members_new(config),
                          .lock_connection = cluster_members_new(config),
                          .own_names = json_array(),
                          .others = json_object() };
    background_init(&cluster->members_thread);
    background_init(&cluster->definitions_thread);
    pthread_mutex_init(&cluster->mutex, NULL);
    pthread_mutex_init(&cluster->definitions_mutex, NULL);
    background_start(&cluster->members_thread, "members", exchange_with_members, cluster);
    background_start(&cluster->definitions_thread, "definitions", follow_definitions, cluster);
    return cluster;
}

void cluster_free(Cluster *cluster)
{
    background_request_stop(&cluster->members_thread);
    background_request_stop(&cluster->definitions_thread);
    for (int64_t until_ms = clock_steady_ms() + WITHDRAW_WAIT_MS;
         !background_collect(&cluster->members_thread) && clock_steady_ms() < until_ms;)
        clock_sleep_ms(5);
    cluster_members_interrupt(cluster->members_connection);
    background_join(&cluster->members_thread);
    background_join(&cluster->definitions_thread);
    member_free(cluster->member);
    cluster_members_free(cluster->members_connection);
    cluster_members_free(cluster->lock_connection);
    json_decref(cluster->own_names);
    json_decref(cluster->others);
    background_destroy(&cluster->members_thread);
    background_destroy(&cluster->definitions_thread);
    pthread_mutex_destroy(&cluster->mutex);
    pthread_mutex_destroy(&cluster->definitions_mutex);
    free(cluster);
}

GroupMember *cluster_member(Cluster *cluster)
{
    return cluster->member;
}

/* The assignment topic of each source's flow, and then of each table's. */
static const char **list_assignment_topics(const Cluster *cluster, const Project *project,
                                           Arena *arena)
{
    size_t count = project->source_count + project->table_count;
    const size_t *anchors = project_flows(arena, project, NULL, 0);
    const char **topics = ARENA_NEW(arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        topics[i] =
            arena_printf(arena, "%s-flow-%016llx", cluster->options.config->name,
                         (unsigned long long)hash_bytes(
                             bytes_str(project_relation_name(project, anchors[i]).display), 0));
    return topics;
}

void cluster_subscribe(Cluster *cluster, const Project *project)
{
    Arena arena = { 0 };
    member_subscribe(cluster->member, list_assignment_topics(cluster, project, &arena),
                     project->source_count + project->table_count);
    arena_free(&arena);
}

bool *cluster_find_remote(Cluster *cluster, const Project *project, Arena *arena)
{
    size_t count = project->source_count + project->table_count;
    const char **topics = list_assignment_topics(cluster, project, arena);
    bool *remote = ARENA_NEW(arena, bool, count + 1);
    for (size_t i = 0; i < count; i++)
        remote[i] = !member_is_assigned(cluster->member, topics[i]);
    return remote;
}

void cluster_announce(Cluster *cluster, const Project *project, const bool *remote)
{
    json_t *names = json_array();
    size_t first = project->source_count;
    for (size_t i = 0; remote && i < first + project->table_count; i++) {
        if (!remote[i] && (i < first || !project->tables[i - first].hidden))
            json_array_append_new(names, json_text(project_relation_name(project, i).display));
    }
    replace_guarded(cluster, &cluster->own_names, names);
    wakeup_signal(&cluster->members_thread.wakeup);
}

bool cluster_lock(Cluster *cluster, Error *err)
{
    pthread_mutex_lock(&cluster->definitions_mutex);
    if (cluster_members_lock_definitions(cluster->lock_connection, err))
        return true;
    pthread_mutex_unlock(&cluster->definitions_mutex);
    return false;
}

void cluster_unlock(Cluster *cluster)
{
    cluster_members_unlock_definitions(cluster->lock_connection);
    pthread_mutex_unlock(&cluster->definitions_mutex);
}

json_t *cluster_view(Cluster *cluster)
{
    json_t *view = copy_guarded(cluster, &cluster->others);
    json_object_set_new(view, "mine", copy_guarded(cluster, &cluster->own_names));
    wakeup_signal(&cluster->members_thread.wakeup);
    return view;
}
