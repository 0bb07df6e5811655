/* One thread keeps the roster, and another follows definitions, since that can take long. */
#include "cluster.h"

#include "freshet/base/clock.h"
#include "freshet/base/hash.h"
#include "freshet/base/json_text.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/engine/peers.h"
#include "freshet/sink/roster.h"
#include "freshet/sql/flows.h"

enum { ROSTER_INTERVAL_MS = 1000, NOTICE_MS = 10000, FAREWELL_MS = 1000 };

struct Cluster {
    Service *service;
    const Config *config;
    Membership *member;
    Roster *roster, *lock;
    pthread_mutex_t locking; /* held with the lock */
    atomic_bool stop, has_left;
    atomic_bool is_outdated; /* the stored definitions have changed */
    Wakeup roster_bell, follower_bell;
    pthread_t roster_thread, follower_thread;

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
static void *keep_roster(void *context)
{
    Cluster *cluster = context;
    Error ignored = { 0 };
    while (!cluster->stop) {
        json_t *mine = share(cluster, &cluster->mine);
        json_t *others = roster_exchange(cluster->roster, mine, &ignored);
        json_decref(mine);
        if (others && !json_equal(json_object_get(others, "definitions"),
                                  json_object_get(cluster->others, "definitions"))) {
            cluster->is_outdated = true;
            wakeup_signal(&cluster->follower_bell);
        }
        if (others)
            replace(cluster, &cluster->others, others);
        wakeup_wait(&cluster->roster_bell, clock_steady_ms() + ROSTER_INTERVAL_MS);
    }
    json_decref(roster_exchange(cluster->roster, NULL, &ignored));
    error_clear(&ignored);
    cluster->has_left = true;
    return NULL;
}

static void *follow_definitions(void *context)
{
    Cluster *cluster = context;
    while (!cluster->stop) {
        Error err = { 0 };
        if (atomic_exchange(&cluster->is_outdated, false) && !peers_follow(cluster->service, &err))
            cluster->is_outdated = true;
        error_clear(&err);
        wakeup_wait(&cluster->follower_bell,
                    cluster->is_outdated ? clock_steady_ms() + ROSTER_INTERVAL_MS : NEVER_MS);
    }
    return NULL;
}

Cluster *cluster_new(Service *service, Wakeup *wakeup, Error *err)
{
    const Config *config = service_config(service);
    Buf group = { 0 };
    buf_printf(&group, "%s-workers", config->name);
    Membership *member = member_new(&config->kafka, buf_str(&group), wakeup, err);
    buf_free(&group);
    if (!member)
        return NULL;
    Cluster *cluster = MEM_NEW(Cluster, 1);
    *cluster = (Cluster){ .service = service,
                          .config = config,
                          .member = member,
                          .roster = roster_new(config),
                          .lock = roster_new(config),
                          .mine = json_array(),
                          .others = json_object() };
    wakeup_init(&cluster->roster_bell);
    wakeup_init(&cluster->follower_bell);
    pthread_mutex_init(&cluster->mutex, NULL);
    pthread_mutex_init(&cluster->locking, NULL);
    cluster->roster_thread = thread_start("roster", keep_roster, cluster);
    cluster->follower_thread = thread_start("follow", follow_definitions, cluster);
    return cluster;
}

void cluster_free(Cluster *cluster)
{
    cluster->stop = true;
    wakeup_signal(&cluster->roster_bell);
    wakeup_signal(&cluster->follower_bell);
    for (int64_t until_ms = clock_steady_ms() + FAREWELL_MS;
         !cluster->has_left && clock_steady_ms() < until_ms;)
        clock_sleep_ms(5);
    roster_interrupt(cluster->roster);
    pthread_join(cluster->roster_thread, NULL);
    pthread_join(cluster->follower_thread, NULL);
    member_free(cluster->member);
    roster_free(cluster->roster);
    roster_free(cluster->lock);
    json_decref(cluster->mine);
    json_decref(cluster->others);
    wakeup_destroy(&cluster->roster_bell);
    wakeup_destroy(&cluster->follower_bell);
    pthread_mutex_destroy(&cluster->mutex);
    pthread_mutex_destroy(&cluster->locking);
    free(cluster);
}

Membership *cluster_member(Cluster *cluster)
{
    return cluster->member;
}

static const char **list_tokens(const Cluster *cluster, const Project *project, Arena *arena)
{
    size_t count = project->source_count + project->table_count;
    const SourceDef **anchors = project_anchors(arena, project);
    const char **tokens = ARENA_NEW(arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        tokens[i] =
            arena_printf(arena, "%s-flow-%016llx", cluster->config->name,
                         (unsigned long long)hash_bytes(bytes_str(anchors[i]->name.display), 0));
    return tokens;
}

void cluster_offer(Cluster *cluster, const Project *project)
{
    Arena arena = { 0 };
    member_want(cluster->member, list_tokens(cluster, project, &arena),
                project->source_count + project->table_count);
    arena_free(&arena);
}

bool *cluster_share(Cluster *cluster, const Project *project, Arena *arena)
{
    size_t count = project->source_count + project->table_count;
    const char **tokens = list_tokens(cluster, project, arena);
    bool *remote = ARENA_NEW(arena, bool, count + 1);
    for (size_t i = 0; i < count; i++)
        remote[i] = !member_holds(cluster->member, tokens[i]);
    return remote;
}

void cluster_announce(Cluster *cluster, const Project *project, const bool *remote)
{
    json_t *names = json_array();
    size_t first = project->source_count;
    for (size_t i = 0; remote && i < first + project->table_count; i++) {
        if (!remote[i] && (i < first || !project->tables[i - first].hidden))
            json_array_append_new(
                names, json_text(i < first ? project->sources[i].name.display
                                           : project->tables[i - first].def.name.display));
    }
    replace(cluster, &cluster->mine, names);
    wakeup_signal(&cluster->roster_bell);
}

bool cluster_lock(Cluster *cluster, Error *err)
{
    pthread_mutex_lock(&cluster->locking);
    if (roster_lock(cluster->lock, err))
        return true;
    pthread_mutex_unlock(&cluster->locking);
    return false;
}

/* A peer that does not answer finds the change by itself, once it does. */
void cluster_unlock(Cluster *cluster, bool has_changed)
{
    roster_unlock(cluster->lock);
    pthread_mutex_unlock(&cluster->locking);
    json_t *peers = has_changed ? peers_list(cluster->service) : NULL;
    for (size_t i = 0; i < json_array_size(peers); i++) {
        Error ignored = { 0 };
        PeerCall call = { json_string_value(json_array_get(peers, i)), "POST", "/api/v1/follow",
                          .timeout_ms = NOTICE_MS };
        json_decref(peers_call(cluster->service, &call, &ignored));
        error_clear(&ignored);
    }
    json_decref(peers);
}

json_t *cluster_view(Cluster *cluster)
{
    json_t *view = share(cluster, &cluster->others);
    json_object_set_new(view, "mine", share(cluster, &cluster->mine));
    wakeup_signal(&cluster->roster_bell);
    return view;
}
