-- Tells a storage table that was rewritten from one that has lost its rows.
--
-- TRUNCATE gives a table a new file node, but so do VACUUM FULL, CLUSTER, SET TABLESPACE and
-- pg_repack. So a table that Freshet has filled is marked with a trigger, which drops itself when
-- the table is truncated. Its argument is the table's OID, which a copy from a dump does not have.
-- A trigger that has been disabled does not count, since enabling it again does not say ALWAYS.

CREATE FUNCTION freshet.drop_mark() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  EXECUTE format('DROP TRIGGER freshet_mark ON %s', TG_RELID::regclass);
  RETURN NULL;
END $$;

CREATE VIEW freshet.marked_relations AS
  SELECT tgrelid AS relation FROM pg_trigger
  WHERE tgname = 'freshet_mark' AND tgenabled = 'A'
    AND tgargs = textsend(tgrelid::text) || decode('00', 'hex');

-- Marks a table whose rows are right, and returns its file node. A table that cannot be marked now
-- is left as it is: a rewrite of it then costs a build, which marks it.
CREATE FUNCTION freshet.mark_storage(storage regclass) RETURNS oid LANGUAGE plpgsql STRICT AS $$
BEGIN
  IF pg_relation_filenode(storage) IS NOT NULL
    AND NOT EXISTS (SELECT FROM freshet.marked_relations WHERE relation = storage)
  THEN
    BEGIN
      EXECUTE format('CREATE OR REPLACE TRIGGER freshet_mark BEFORE TRUNCATE ON %s '
                     'EXECUTE FUNCTION freshet.drop_mark(%L)', storage, storage::oid);
      EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER freshet_mark', storage);
    EXCEPTION WHEN lock_not_available OR insufficient_privilege THEN
      NULL;
    END;
  END IF;
  RETURN pg_relation_filenode(storage);
END $$;

-- The pieces that were truncated, dropped or detached. Reading this view locks none of them.
CREATE OR REPLACE VIEW freshet.lost_pieces AS
  SELECT * FROM freshet.pieces p WHERE NOT EXISTS (
    SELECT FROM pg_class c
    WHERE c.relname = p.relation::name AND c.relnamespace = to_regnamespace('freshet_data')
      AND c.relispartition = p.is_attached
      AND (c.relfilenode = p.node
           OR EXISTS (SELECT FROM freshet.marked_relations m WHERE m.relation = c.oid)));

-- Marks the tables of version 1 that still have their file nodes, unless they are too many for one
-- transaction to lock.
DO $$
DECLARE
  storage regclass;
  node oid;
BEGIN
  FOR storage, node IN
    SELECT c.oid, c.relfilenode FROM pg_class c
    JOIN (SELECT storage_name, storage_node FROM freshet.publications
          UNION ALL SELECT p.relation, p.node FROM freshet.pieces p) recorded
      ON c.relname = storage_name::name AND c.relfilenode = storage_node
    WHERE c.relnamespace = to_regnamespace('freshet_data') AND c.relkind = 'r'
  LOOP
    -- It may have been truncated while this waited for its lock. The migration is then tried again.
    IF freshet.mark_storage(storage) <> node THEN
      RAISE serialization_failure USING MESSAGE = format('%s has just been rewritten', storage);
    END IF;
  END LOOP;
EXCEPTION WHEN out_of_memory THEN
  NULL;
END $$;
