-- The sources and tables that were made by statements rather than by files. `problem` says why one
-- no longer fits the others, and is left out.

CREATE TABLE freshet.definitions (
  worker text,
  schema_name text,
  name text,
  definition text NOT NULL,
  problem text,
  changed_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (worker, schema_name, name));

-- The sources and tables that are paused, or stopped.
CREATE TABLE freshet.holds (
  worker text,
  schema_name text,
  name text,
  is_stopped boolean NOT NULL,
  PRIMARY KEY (worker, schema_name, name));

-- The workers of a cluster, and the names of what each runs.
CREATE TABLE freshet.members (
  worker text,
  url text,
  names jsonb NOT NULL,
  seen_at timestamptz NOT NULL,
  PRIMARY KEY (worker, url));
