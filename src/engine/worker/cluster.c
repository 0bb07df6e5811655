/* One thread keeps the roster, and another follows definitions, since that can take long. */
#include "cluster.h"

#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/hash.h"
#include "freshet/base/json_text.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/sink/cluster_members.h"
#include "freshet/sql/flows.h"

enum { ROSTER_INTERVAL_MS = 1000, FAREWELL_MS = 1000 };

struct Cluster {
    ClusterOptions options;
    GroupMember *member;
    ClusterMembers *cluster_members, *lock;
    pthread_mutex_t locking; /* held with the lock */

    atomic_bool is_outdated; /* the stored definitions have changed */
    Background members_thread, definitions_thread;

    pthread_mutex_t mutex; /* guards the next two, which are replaced and never changed */
    json_t *mine;
    json_t *others;
};

/* A copy, since jansson's count of references does not order one thread's reads before another's
 * free. */
static json_t *share(Cluster *cluster, json_t *const *place)
{
    pthread_mutex_lock(&cluster->mutex);
    json_t *value = json_deep_copy(*place);
    pthread_mutex_unlock(&cluster->mutex);
    return value;
}

static void replace(Cluster *cluster, json_t **place, json_t *value)
{
    pthread_mutex_lock(&cluster->mutex);
    json_decref(*place);
    *place = value;
    pthread_mutex_unlock(&cluster->mutex);
}

/* The worker tells of an outage of the target, so this need not. */
static void keep_roster(void *context)
{
    Cluster *cluster = context;
    Error ignored = { 0 };
    while (!cluster->members_thread.stopping) {
        json_t *mine = share(cluster, &cluster->mine);
        json_t *others = cluster_members_exchange(cluster->cluster_members, mine, &ignored);
        json_decref(mine);
        if (others && !json_equal(json_object_get(others, "definitions"),
                                  json_object_get(cluster->others, "definitions"))) {
            cluster->is_outdated = true;
            wakeup_signal(&cluster->definitions_thread.wakeup);
        }
        if (others)
            replace(cluster, &cluster->others, others);
        background_wait(&cluster->members_thread, clock_steady_ms() + ROSTER_INTERVAL_MS);
    }
    json_decref(cluster_members_exchange(cluster->cluster_members, NULL, &ignored));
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
                        cluster->is_outdated ? clock_steady_ms() + ROSTER_INTERVAL_MS : NEVER_MS);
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
                          .cluster_members = cluster_members_new(config),
                          .lock = cluster_members_new(config),
                          .mine = json_array(),
                          .others = json_object() };
    background_init(&cluster->members_thread);
    background_init(&cluster->definitions_thread);
    pthread_mutex_init(&cluster->mutex, NULL);
    pthread_mutex_init(&cluster->locking, NULL);
    background_start(&cluster->members_thread, "members", keep_roster, cluster);
    background_start(&cluster->definitions_thread, "definitions", follow_definitions, cluster);
    return cluster;
}

void cluster_free(Cluster *cluster)
{
    background_request_stop(&cluster->members_thread);
    background_request_stop(&cluster->definitions_thread);
    for (int64_t until_ms = clock_steady_ms() + FAREWELL_MS;
         !background_collect(&cluster->members_thread) && clock_steady_ms() < until_ms;)
        clock_sleep_ms(5);
    cluster_members_interrupt(cluster->cluster_members);
    background_join(&cluster->members_thread);
    background_join(&cluster->definitions_thread);
    member_free(cluster->member);
    cluster_members_free(cluster->cluster_members);
    cluster_members_free(cluster->lock);
    json_decref(cluster->mine);
    json_decref(cluster->others);
    background_destroy(&cluster->members_thread);
    background_destroy(&cluster->definitions_thread);
    pthread_mutex_destroy(&cluster->mutex);
    pthread_mutex_destroy(&cluster->locking);
    free(cluster);
}

GroupMember *cluster_member(Cluster *cluster)
{
    return cluster->member;
}

static const char **list_tokens(const Cluster *cluster, const Project *project, Arena *arena)
{
    size_t count = project->source_count + project->table_count;
    const size_t *anchors = project_flows(arena, project, NULL, 0);
    const char **tokens = ARENA_NEW(arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        tokens[i] =
            arena_printf(arena, "%s-flow-%016llx", cluster->options.config->name,
                         (unsigned long long)hash_bytes(
                             bytes_str(project_relation_name(project, anchors[i]).display), 0));
    return tokens;
}

void cluster_offer(Cluster *cluster, const Project *project)
{
    Arena arena = { 0 };
    member_subscribe(cluster->member, list_tokens(cluster, project, &arena),
                     project->source_count + project->table_count);
    arena_free(&arena);
}

bool *cluster_share(Cluster *cluster, const Project *project, Arena *arena)
{
    size_t count = project->source_count + project->table_count;
    const char **tokens = list_tokens(cluster, project, arena);
    bool *remote = ARENA_NEW(arena, bool, count + 1);
    for (size_t i = 0; i < count; i++)
        remote[i] = !member_is_assigned(cluster->member, tokens[i]);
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
    replace(cluster, &cluster->mine, names);
    wakeup_signal(&cluster->members_thread.wakeup);
}

bool cluster_lock(Cluster *cluster, Error *err)
{
    pthread_mutex_lock(&cluster->locking);
    if (cluster_members_lock_definitions(cluster->lock, err))
        return true;
    pthread_mutex_unlock(&cluster->locking);
    return false;
}

void cluster_unlock(Cluster *cluster)
{
    cluster_members_unlock_definitions(cluster->lock);
    pthread_mutex_unlock(&cluster->locking);
}

json_t *cluster_view(Cluster *cluster)
{
    json_t *view = share(cluster, &cluster->others);
    json_object_set_new(view, "mine", share(cluster, &cluster->mine));
    wakeup_signal(&cluster->members_thread.wakeup);
    return view;
}
