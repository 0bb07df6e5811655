-- The main tables of the catalog. A dynamic table's row in `publications` is written in the same
-- transaction as its rows, and workers lock it to take turns. Its state is apart, in `statuses`, so
-- that a status report never waits for a long refresh.

CREATE TABLE freshet.format (version int PRIMARY KEY);
INSERT INTO freshet.format VALUES (0);

CREATE TABLE freshet.workers (
  instance text PRIMARY KEY,
  name text NOT NULL,
  seen_at timestamptz NOT NULL);

CREATE TABLE freshet.publications (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  schema_name text NOT NULL,
  table_name text NOT NULL,
  destination text,
  layout text,
  generation int NOT NULL DEFAULT 0,
  storage_name text NOT NULL DEFAULT 'none',
  view_query text,
  no_data boolean NOT NULL DEFAULT false,
  instance text NOT NULL,
  token bigint NOT NULL,
  storage_node oid,
  exported_node oid,
  furnishing jsonb,
  furnished bigint NOT NULL DEFAULT 0,
  build_id bigint,
  refresh_id bigint NOT NULL DEFAULT 0,
  row_count bigint,
  row_hash bigint,
  clock timestamptz,
  last_refresh timestamptz,
  source_time timestamptz,
  kafka_time timestamptz,
  UNIQUE (schema_name, table_name));

CREATE TABLE freshet.progress (
  table_name text NOT NULL,
  topic text NOT NULL,
  partition int,
  next_offset bigint NOT NULL,
  source_name text,
  table_id int,
  PRIMARY KEY (table_id, source_name, partition));

CREATE TABLE freshet.statuses (
  table_id int PRIMARY KEY,
  owner text NOT NULL DEFAULT current_user,
  definition text NOT NULL,
  refresh_mode text NOT NULL,
  freshness interval,
  schedule text,
  state text NOT NULL,
  reason text,
  
  next_run timestamptz,
  behind_since timestamptz);

CREATE TABLE freshet.sources (
  source_name text PRIMARY KEY,
  topic text,
  state text NOT NULL,
  reason text,
  worker text NOT NULL,
  drift text);

CREATE TABLE freshet.errors (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  table_name text,
  message text NOT NULL,
  row_text text,
  row_count bigint,
  source_name text,
  topic text,
  partition int,
  event_offset bigint,
  table_id int);

CREATE VIEW freshet.dynamic_tables AS
  SELECT p.schema_name, p.table_name, s.owner, s.definition, s.refresh_mode, s.freshness,
    s.schedule, s.state, s.reason, p.last_refresh IS NOT NULL AND NOT p.no_data AS is_populated,
    p.last_refresh, p.source_time, w.seen_at AS worker_seen_at,
    CASE WHEN p.last_refresh IS NULL THEN NULL
         WHEN s.behind_since IS NULL THEN clock_timestamp() - w.seen_at
         ELSE clock_timestamp() - greatest(s.behind_since, least(p.kafka_time, p.last_refresh))
    END AS lag,
    w.name AS worker, p.storage_name
  FROM freshet.publications p
  JOIN freshet.statuses s ON s.table_id = p.id
  LEFT JOIN freshet.workers w USING (instance)
  WHERE p.schema_name <> 'freshet_data';

CREATE PROCEDURE freshet.forget_table(forgotten int) LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM freshet.refreshes WHERE table_id = forgotten;
  DELETE FROM freshet.errors WHERE table_id = forgotten;
  DELETE FROM freshet.progress WHERE table_id = forgotten;
  DELETE FROM freshet.statuses WHERE table_id = forgotten;
  DELETE FROM freshet.publications WHERE id = forgotten;
END $$;

CREATE PROCEDURE freshet.rename_table(renamed int, new_schema text, new_name text, shown text)
LANGUAGE sql AS $$
  UPDATE freshet.errors SET table_name = shown WHERE table_id = renamed;
  UPDATE freshet.progress SET table_name = shown WHERE table_id = renamed;
  UPDATE freshet.publications SET schema_name = new_schema, table_name = new_name
  WHERE id = renamed $$;
