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
