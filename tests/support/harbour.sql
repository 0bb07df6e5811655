-- A schema with one of nearly everything that pg_dump can write.
CREATE SCHEMA "Port Office";
CREATE EXTENSION citext;
CREATE EXTENSION hstore WITH SCHEMA "Port Office";
CREATE EXTENSION btree_gist;
CREATE EXTENSION file_fdw;

CREATE TYPE tide AS ENUM ('low', 'it''s rising', 'high', E'ebb\n\\connect elsewhere');
CREATE TYPE "Port Office"."Flag" AS ENUM ();
CREATE TYPE bearing AS (degrees int, note text);
CREATE TYPE depth_range AS RANGE (subtype = float8);
CREATE COLLATION swedish (provider = icu, locale = 'sv-SE');
CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE DOMAIN metres AS numeric(6, 2) CHECK (VALUE >= 0);
CREATE DOMAIN draught AS metres NOT NULL DEFAULT 1;
CREATE DOMAIN a_tide AS tide;
CREATE DOMAIN call_sign AS varchar(8) COLLATE swedish;
CREATE DOMAIN loose_name AS text COLLATE any_case;
ALTER DOMAIN call_sign ADD CONSTRAINT short CHECK (length(VALUE) > 2) NOT VALID;

CREATE FUNCTION dues(tons int) RETURNS int IMMUTABLE LANGUAGE sql
BEGIN ATOMIC
    SELECT 1 AS "end";
    SELECT CASE WHEN tons > 100 THEN CASE WHEN tons > 900 THEN 3 ELSE 2 END ELSE 1 END;
END;
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $body$
BEGIN
    EXECUTE $$CREATE TABLE IF NOT EXISTS never (a int); -- it's only text
\restrict nothing$$;
    RETURN NEW;
END $body$;
CREATE PROCEDURE muster(INOUT hands int) LANGUAGE sql BEGIN ATOMIC SELECT hands + 1; END;
CREATE FUNCTION on_ddl() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE EVENT TRIGGER watch ON sql_drop EXECUTE FUNCTION on_ddl();
CREATE AGGREGATE product(numeric) (sfunc = numeric_mul, stype = numeric);
CREATE OPERATOR <+> (leftarg = int, rightarg = int, function = int4pl);
CREATE CAST (bearing AS text) WITH INOUT;
CREATE TEXT SEARCH CONFIGURATION nautical (COPY = english);
CREATE SEQUENCE tickets START 100;

CREATE TABLE ships (
    id serial PRIMARY KEY,
    name text NOT NULL COLLATE swedish UNIQUE,
    sign call_sign,
    tons int DEFAULT -1 CHECK (tons <> 0),
    keel draught,
    needs a_tide,
    tides tide[],
    "owner, ""registered""" citext,
    heading bearing,
    soundings depth_range,
    papers "Port Office".hstore,
    flag "Port Office"."Flag",
    alias loose_name,
    double_tons bigint GENERATED ALWAYS AS (tons * 2) STORED,
    band int GENERATED ALWAYS AS (dues(tons)) STORED,
    words tsvector GENERATED ALWAYS AS (to_tsvector('english', name)) STORED
) WITH (fillfactor = 70, autovacuum_enabled = false, toast.autovacuum_enabled = false);
ALTER TABLE ships ALTER name SET STORAGE external, ALTER name SET STATISTICS 50,
    ALTER name SET COMPRESSION pglz, ALTER tons SET (n_distinct = 5),
    ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY, CLUSTER ON ships_pkey;

CREATE TABLE "Port Office"."Berths" (
    quay char(2),
    "No." int GENERATED ALWAYS AS IDENTITY,
    ship int REFERENCES ships ON DELETE SET DEFAULT DEFERRABLE,
    held tstzrange,
    PRIMARY KEY ("No.", quay) INCLUDE (ship),
    EXCLUDE USING gist (quay WITH =, held WITH &&)
);
CREATE TABLE pilots (badge int NOT NULL, port text NOT NULL, name text);
CREATE UNIQUE INDEX pilots_badge ON pilots (port DESC, badge);
CREATE UNIQUE INDEX pilots_name ON pilots (lower(name)) WHERE badge > 0;
ALTER TABLE pilots REPLICA IDENTITY USING INDEX pilots_badge;
CREATE TABLE tugs (code text NOT NULL CONSTRAINT tug_code UNIQUE);
ALTER TABLE tugs REPLICA IDENTITY USING INDEX tug_code;
CREATE TABLE signals (at timestamptz DEFAULT now(), what text);
ALTER TABLE signals REPLICA IDENTITY FULL;

CREATE TABLE calls (id int, year int, ship int, fee metres, PRIMARY KEY (id, year))
    PARTITION BY RANGE (year);
CREATE TABLE calls_old PARTITION OF calls FOR VALUES FROM (MINVALUE) TO (2020);
CREATE TABLE calls_new PARTITION OF calls DEFAULT PARTITION BY HASH (id);
CREATE TABLE calls_even PARTITION OF calls_new FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE "Port Office".calls_odd PARTITION OF calls_new FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE INDEX ON calls (ship);
CREATE TABLE fines (id int NOT NULL, side text) PARTITION BY LIST (side);
CREATE TABLE fines_port PARTITION OF fines (PRIMARY KEY (id)) FOR VALUES IN ('port');
CREATE TABLE fines_other PARTITION OF fines (PRIMARY KEY (id)) DEFAULT;
CREATE TABLE tolls (id int, day date) PARTITION BY RANGE (day);
CREATE TABLE tolls_all PARTITION OF tolls (PRIMARY KEY (day, id)) DEFAULT;

CREATE TABLE cargo (id serial PRIMARY KEY, weight int DEFAULT 0, label text);
CREATE TABLE insured (premium money);
CREATE TABLE barrels (label text NOT NULL, litres int, PRIMARY KEY (id)) INHERITS (cargo, insured);
ALTER TABLE barrels ALTER weight SET NOT NULL;

CREATE TABLE queue (place int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE roster (place int PRIMARY KEY DEFERRABLE);
ALTER TABLE roster REPLICA IDENTITY FULL;
CREATE TABLE nicknames (id int PRIMARY KEY, name text COLLATE any_case);
CREATE TABLE headings OF bearing;
CREATE TABLE hollow ();
CREATE UNLOGGED TABLE jottings (id serial PRIMARY KEY);
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE USER MAPPING FOR PUBLIC SERVER files;
CREATE FOREIGN TABLE almanac (line text) SERVER files OPTIONS (filename 'almanac.csv');

CREATE VIEW heavy AS SELECT id, name FROM ships WHERE tons > 100 GROUP BY id;
ALTER VIEW heavy ALTER name SET DEFAULT 'unknown';
CREATE MATERIALIZED VIEW tonnage AS SELECT sum(tons) AS tons FROM ships;
CREATE UNIQUE INDEX ON tonnage (tons);
CREATE RULE twice AS ON DELETE TO tugs DO ALSO (NOTIFY one; NOTIFY two);
CREATE TRIGGER stamped BEFORE UPDATE ON tugs FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE CONSTRAINT TRIGGER late AFTER DELETE ON tugs FOR EACH ROW EXECUTE FUNCTION stamp();
ALTER TABLE tugs DISABLE TRIGGER stamped, DISABLE TRIGGER late;
CREATE POLICY anyone ON ships USING (true);
CREATE STATISTICS sizes ON tons, keel FROM ships;
CREATE PUBLICATION tug_changes FOR TABLE tugs WHERE (code <> '');
COMMENT ON TABLE ships IS 'Ships; CREATE TABLE x (a int);';
COMMENT ON COLUMN "Port Office"."Berths".quay IS 'which';
GRANT SELECT (name), INSERT ON ships TO PUBLIC;
GRANT USAGE, CREATE ON SCHEMA "Port Office" TO PUBLIC;
REVOKE ALL ON FUNCTION stamp FROM PUBLIC;
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC;
