-- Partitioned and distributed tables. Rows are keyed by the storage table's name, because a table's
-- old and new storage exist side by side while it is replaced.

-- Whoever writes or drops one of a table's partitions first locks the table's row here.
CREATE TABLE freshet.partitionings (
  storage_name text PRIMARY KEY,
  zone text NOT NULL DEFAULT 'UTC',
  active interval,
  retention interval,
  hot interval,
  cold_tablespace text,
  cutoff timestamptz,   -- what ended by then has been discarded, whatever the clock says now
  revived timestamptz); -- what ended by then is within a longer retention, and awaits a build

CREATE TABLE freshet.periods (
  storage_name text,
  value text COLLATE "C",
  relation text NOT NULL,
  starts_at timestamptz,
  ends_at timestamptz,
  stale_since timestamptz,
  upkeep_delay text,
  PRIMARY KEY (storage_name, value));

-- The pieces: the child tables that such a table has in freshet_data, beside its storage table.
CREATE TABLE freshet.pieces (
  relation text PRIMARY KEY,
  storage_name text NOT NULL,
  value text COLLATE "C", -- of its period, if it has one
  node oid NOT NULL,      -- 0 if it has buckets, and so no file
  is_attached boolean NOT NULL,
  tablespace text);
CREATE INDEX ON freshet.pieces (storage_name, value);

-- The pieces that were truncated, dropped or detached. Reading this view locks none of them.
CREATE VIEW freshet.lost_pieces AS
  SELECT * FROM freshet.pieces p WHERE NOT EXISTS (
    SELECT FROM pg_class c
    WHERE c.relname = p.relation::name AND c.relnamespace = to_regnamespace('freshet_data')
      AND c.relfilenode = p.node AND c.relispartition = p.is_attached);

-- The only clock by which partitions age. It may be replaced, to test what will happen later.
CREATE FUNCTION freshet.partition_clock() RETURNS timestamptz
  LANGUAGE sql STABLE AS 'SELECT statement_timestamp()';

-- The SET clause is there to have the caller's zone restored.
CREATE FUNCTION freshet.ago(span interval, zone text) RETURNS timestamptz
  LANGUAGE plpgsql STABLE STRICT SET timezone = 'UTC' AS $$
BEGIN
  PERFORM set_config('timezone', zone, true);
  RETURN freshet.partition_clock() - span;
END $$;

-- OFFSET has the times computed once for a table, and not for each of its partitions.
CREATE VIEW freshet.partition_windows AS
  SELECT p.storage_name, p.cold_tablespace, p.revived, p.cutoff AS stored_cutoff, times.*
  FROM freshet.partitionings p, LATERAL (
    SELECT freshet.ago(active, zone) AS active_after, freshet.ago(hot, zone) AS hot_after,
      greatest(cutoff, freshet.ago(retention, zone)) AS cutoff OFFSET 0) times;

CREATE VIEW freshet.partitions AS
  SELECT t.schema_name, t.table_name, p.value,
    CASE WHEN p.ends_at <= w.cutoff THEN 'expired'
         WHEN p.stale_since IS NOT NULL THEN 'stale'
         WHEN p.starts_at <= w.active_after THEN 'inactive'
         ELSE 'active' END AS state,
    CASE WHEN files.is_cold THEN 'cold' ELSE 'hot' END AS tier,
    p.starts_at, p.ends_at, p.stale_since, files.estimated_rows,
    format('freshet_data.%I', p.relation) AS relation, p.upkeep_delay
  FROM freshet.publications t
  JOIN freshet.partition_windows w USING (storage_name)
  JOIN freshet.periods p USING (storage_name),
  LATERAL (
    SELECT bool_and(f.tablespace IS NOT NULL) AS is_cold,
      sum(nullif(c.reltuples, -1)::float8)::bigint AS estimated_rows
    FROM freshet.pieces f LEFT JOIN pg_class c
      ON c.relname = f.relation::name AND c.relnamespace = to_regnamespace('freshet_data')
    WHERE f.storage_name = p.storage_name AND f.value = p.value AND f.node <> 0) files;

-- Creates a piece if it is missing, attaches it if it has a parent, and records it as intact.
-- CREATE TABLE ... PARTITION OF would wait for every reader of the parent, and ATTACH does not.
CREATE PROCEDURE freshet.mend_piece(storage text, period text, piece text, parent text, bound text,
                                    hashed_by text, space text) LANGUAGE plpgsql AS $$
DECLARE
  target text := format('freshet_data.%I', piece);
BEGIN
  IF to_regclass(target) IS NULL THEN
    DELETE FROM freshet.pieces WHERE relation = piece;
    -- Room in each page lets an update stay there, and leave the index alone.
    EXECUTE format('CREATE TABLE %s (LIKE freshet_data.%I', target, storage) || coalesce(
      ') PARTITION BY HASH (' || hashed_by || ')',
      concat(', PRIMARY KEY (freshet_key)', ' USING INDEX TABLESPACE ' || quote_ident(space),
             ') WITH (fillfactor = 85)', ' TABLESPACE ' || quote_ident(space)));
  END IF;
  IF parent IS NOT NULL AND NOT (SELECT relispartition FROM pg_class WHERE oid = target::regclass)
  THEN
    EXECUTE format('ALTER TABLE freshet_data.%I ATTACH PARTITION %s FOR VALUES %s',
                   parent, target, bound);
  END IF;
  INSERT INTO freshet.pieces
  SELECT piece, storage, period, relfilenode, relispartition, space
  FROM pg_class WHERE oid = target::regclass
  ON CONFLICT (relation) DO UPDATE SET node = excluded.node;
END $$;

-- The PIDs of other sessions that hold a lock on one of the relations, and still do a moment later.
CREATE FUNCTION freshet.lingering_readers(relations oid[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  holders text[] := ARRAY(
    SELECT l.virtualtransaction FROM pg_locks l JOIN pg_stat_activity a USING (pid)
    WHERE l.relation = ANY (relations) AND a.datname = current_database()
      AND a.application_name IS DISTINCT FROM current_setting('application_name'));
BEGIN
  IF holders = '{}' THEN
    RETURN NULL;
  END IF;
  PERFORM pg_sleep(0.1);
  RETURN (SELECT string_agg(DISTINCT pid::text, ', ') FROM pg_locks
          WHERE virtualtransaction = ANY (holders));
END $$;
