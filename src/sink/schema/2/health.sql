-- Lag and health in the catalog. The worker judges them, and writes what it finds with its
-- heartbeat. The views add only what it cannot write: that its heartbeat has stopped.

-- The same duration as HEALTH_GRACE_MS in the program.
CREATE FUNCTION freshet.grace() RETURNS interval LANGUAGE sql IMMUTABLE
  AS $$ SELECT interval '10 seconds' $$;

-- Why nothing that a worker wrote can be relied on; or NULL.
CREATE FUNCTION freshet.silence(seen_at timestamptz) RETURNS text LANGUAGE sql AS $$
  SELECT CASE WHEN seen_at > clock_timestamp() - freshet.grace() THEN NULL
    ELSE 'its worker has stopped writing to the catalog. Start the worker, or read its log.' END $$;

ALTER TABLE freshet.workers
  ADD reason text,              -- why the worker itself is unwell
  ADD alive_until timestamptz;  -- of a worker behind a pooler, which has no session to show it

-- The last refresh had all that Kafka had at this time.
ALTER TABLE freshet.publications ADD current_at timestamptz;
UPDATE freshet.publications SET current_at = least(kafka_time, last_refresh);

-- A paused table is not meant to be fresh, so it is healthy without a worker.
CREATE OR REPLACE VIEW freshet.dynamic_tables AS
  SELECT p.schema_name, p.table_name, s.owner, s.definition, s.refresh_mode, s.freshness,
    s.schedule, s.state, verdict.reason,
    p.last_refresh IS NOT NULL AND NOT p.no_data AS is_populated,
    p.last_refresh, p.source_time, w.seen_at AS worker_seen_at,
    clock_timestamp() - greatest(coalesce(s.behind_since, w.seen_at), p.current_at) AS lag,
    w.name AS worker, p.storage_name, verdict.reason IS NULL AS healthy, w.reason AS worker_reason
  FROM freshet.publications p
  JOIN freshet.statuses s ON s.table_id = p.id
  LEFT JOIN freshet.workers w USING (instance),
  coalesce(s.reason, CASE WHEN s.state <> 'paused' THEN freshet.silence(w.seen_at) END)
    AS verdict (reason)
  WHERE p.schema_name <> 'freshet_data';

ALTER TABLE freshet.sources RENAME TO source_statuses;
ALTER TABLE freshet.source_statuses ADD instance text, ADD behind_since timestamptz,
  ADD bootstrapped boolean NOT NULL DEFAULT false;  -- its topic is not its whole history
UPDATE freshet.source_statuses
  SET instance = (SELECT instance FROM freshet.workers WHERE name = worker
                  ORDER BY seen_at DESC LIMIT 1);

CREATE VIEW freshet.sources AS
  SELECT s.source_name, s.topic, s.state, verdict.reason, s.worker, s.drift,
    verdict.reason IS NULL AS healthy, clock_timestamp() - coalesce(s.behind_since, w.seen_at) AS lag,
    w.seen_at AS worker_seen_at
  FROM freshet.source_statuses s LEFT JOIN freshet.workers w USING (instance),
  coalesce(s.reason, CASE WHEN s.state <> 'paused' THEN freshet.silence(w.seen_at) END)
    AS verdict (reason);

-- Whoever could read the table can read the view that has taken its name.
DO $$
DECLARE
  statement text;
BEGIN
  FOR statement IN SELECT s FROM freshet.inheritance('freshet.source_statuses', 'freshet.sources') s
                   WHERE s ~ '^(GRANT|REVOKE) '
  LOOP
    EXECUTE statement;
  END LOOP;
END $$;

-- Reading the views runs these with the reader's privileges.
GRANT EXECUTE ON FUNCTION freshet.grace, freshet.silence TO PUBLIC;
