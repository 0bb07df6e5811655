-- The history of refreshes, and the views of those that are running or scheduled.

CREATE TABLE freshet.refreshes (
  table_id int,
  refresh_id bigint,
  status text,
  refresh_start timestamptz NOT NULL,
  refresh_end timestamptz NOT NULL,
  kafka_time timestamptz,
  refresh_mode text NOT NULL,
  trigger text,
  rows_inserted bigint,
  rows_updated bigint,
  rows_deleted bigint,
  error text,
  PRIMARY KEY (table_id, refresh_id, status));

CREATE VIEW freshet.named_tables AS
  SELECT id, concat(nullif(schema_name, 'public') || '.', table_name) AS name,
    format('%I.%I', schema_name, table_name) AS quoted, instance, refresh_id
  FROM freshet.publications WHERE schema_name <> 'freshet_data';

CREATE VIEW freshet.refresh_history AS
  SELECT t.name AS table_name, r.refresh_id, refresh_start, refresh_end,
    refresh_end - refresh_start AS duration, refresh_end - kafka_time AS refresh_latency,
    refresh_mode, trigger, status, rows_inserted, rows_updated, rows_deleted, error
  FROM freshet.refreshes r JOIN freshet.named_tables t ON t.id = r.table_id;

CREATE VIEW freshet.refresh_activity AS
  SELECT t.name AS table_name, t.refresh_id + 1 AS refresh_id, a.pid, a.xact_start AS refresh_start,
    clock_timestamp() - a.xact_start AS duration, s.refresh_mode, a.state, a.wait_event_type,
    a.wait_event
  FROM freshet.named_tables t
  JOIN freshet.statuses s ON s.table_id = t.id
  JOIN pg_locks l ON (l.locktype, l.classid, l.objid, l.objsubid) = ('advisory', 1718773107, t.id, 2)
  JOIN pg_stat_activity a ON a.pid = l.pid AND a.application_name = left(t.instance, 63);

CREATE VIEW freshet.tasks AS
  SELECT t.name AS table_name, s.schedule, s.freshness, s.next_run, s.state <> 'paused' AS active,
    'REFRESH DYNAMIC TABLE ' || t.quoted AS command, t.id AS task_id, s.owner
  FROM freshet.named_tables t JOIN freshet.statuses s ON s.table_id = t.id;

-- The same under the names that Apache Cloudberry gives them.
CREATE VIEW freshet.pg_task AS
  SELECT task_id AS jobid, schedule, command, host(inet_server_addr()) AS nodename,
    inet_server_port() AS nodeport, current_database()::text AS database, owner AS username, active,
    'gp_dynamic_table_refresh_' || task_id AS jobname
  FROM freshet.tasks WHERE schedule IS NOT NULL;

CREATE FUNCTION freshet.pg_get_dynamic_table_schedule(relation regclass) RETURNS text
LANGUAGE sql STABLE AS $$
  SELECT s.schedule FROM freshet.named_tables t JOIN freshet.statuses s ON s.table_id = t.id
  WHERE to_regclass(t.quoted) = relation $$;
