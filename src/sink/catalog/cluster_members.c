/*
 * Keeps freshet.members. That table only tells workers where to forward requests. Who may write a
 * dynamic table is decided by Kafka's coordinator and by the fencing tokens.
 */
#include "freshet/sink/cluster_members.h"

#include "catalog.h"
#include "freshet/base/hash.h"
#include "freshet/base/json_text.h"
#include "freshet/base/memory.h"

struct ClusterMembers {
    Pg pg;
    const char *url;
};

ClusterMembers *cluster_members_new(const Config *config)
{
    ClusterMembers *cluster_members = MEM_NEW(ClusterMembers, 1);
    pg_init(&cluster_members->pg, config->conninfo, config->name, "freshet roster");
    cluster_members->pg.settings = "SET LOCAL synchronous_commit = off";
    cluster_members->url = config->advertised_url;
    return cluster_members;
}

void cluster_members_free(ClusterMembers *cluster_members)
{
    pg_destroy(&cluster_members->pg);
    free(cluster_members);
}

void cluster_members_interrupt(ClusterMembers *cluster_members)
{
    pg_interrupt(&cluster_members->pg);
}

json_t *cluster_members_exchange(ClusterMembers *cluster_members, const json_t *names, Error *err)
{
    static const char sql[] =
        "WITH upserted AS (INSERT INTO freshet.members VALUES ($1, $2, coalesce($3::jsonb, '[]'),"
        "      CASE WHEN $3 IS NULL THEN '-infinity' ELSE now() END)"
        "    ON CONFLICT (worker, url) DO UPDATE"
        "      SET names = excluded.names, seen_at = excluded.seen_at),"
        "  gone AS (DELETE FROM freshet.members"
        "    WHERE worker = $1 AND url <> $2 AND seen_at < now() - interval '1 day'),"
        "  peers AS (SELECT * FROM freshet.members"
        "    WHERE worker = $1 AND url <> $2 AND seen_at > now() - interval '5 seconds') "
        "SELECT json_build_object('peers', ARRAY(SELECT url FROM peers),"
        "  'owners', (SELECT json_object_agg(name, url ORDER BY seen_at)"
        "             FROM peers, jsonb_array_elements_text(names) name),"
        "  'definitions', (SELECT encode(sha256(textsend(string_agg(definition, '' ORDER BY"
        "     schema_name, name))), 'hex') FROM freshet.definitions WHERE worker = $1)) AS json";
    Pg *pg = &cluster_members->pg;
    Buf list = { 0 };
    if (names)
        json_put(&list, names, JSON_COMPACT);
    bool is_new = !pg->conn;
    bool ok = pg_connect(pg, err) && (!is_new || catalog_install(pg, err)) &&
              PG_RUN(pg, sql, err, pg->worker, cluster_members->url, names ? buf_str(&list) : NULL);
    json_t *answer = ok ? json_loads(pg_text(pg, 0, "json"), 0, NULL) : NULL;
    buf_free(&list);
    pg_finish(pg);
    if (!ok)
        pg_disconnect(pg);
    return answer;
}

/* An open transaction holds the lock, since a pooler would not keep a session-level lock for us. */
bool cluster_members_lock_definitions(ClusterMembers *cluster_members, Error *err)
{
    Pg *pg = &cluster_members->pg;
    bool ok = pg_connect(pg, err) &&
              pg_runf(pg, err,
                      "BEGIN; SET LOCAL lock_timeout = '2min'; SELECT pg_advisory_xact_lock(%lld)",
                      (long long)hash_bytes(bytes_str(pg->worker), 1));
    if (!ok)
        cluster_members_unlock_definitions(cluster_members);
    return ok;
}

void cluster_members_unlock_definitions(ClusterMembers *cluster_members)
{
    pg_finish(&cluster_members->pg);
    pg_disconnect(&cluster_members->pg);
}
