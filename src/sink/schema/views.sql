
-- Changes the view that has a dynamic table's name. src/sink/destination/view.c explains how, and
-- what a relay is.

CREATE FUNCTION freshet.view_of(table_id int) RETURNS regclass LANGUAGE sql STABLE AS $$
  SELECT to_regclass(format('%I.%I', schema_name, table_name))
  FROM freshet.publications WHERE id = table_id $$;

-- A table's view and its relays.
CREATE FUNCTION freshet.views_of(table_id int) RETURNS SETOF regclass LANGUAGE sql STABLE AS $$
  SELECT freshet.view_of(table_id)
  UNION ALL
  SELECT oid FROM pg_class WHERE relnamespace = to_regnamespace('freshet_data') AND relkind = 'v'
    AND starts_with(relname, 'relay_' || table_id || '_') $$;

CREATE FUNCTION freshet.columns_of(relation regclass)
RETURNS TABLE (place bigint, number smallint, name name, type text) LANGUAGE sql STABLE AS $$
  SELECT row_number() OVER (ORDER BY attnum), attnum, attname, format_type(atttypid, atttypmod)
    || coalesce(' COLLATE ' || nullif(attcollation, 0)::regcollation, '')
  FROM pg_attribute WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped $$;

-- Whether CREATE OR REPLACE VIEW can give one relation the columns of the other.
CREATE FUNCTION freshet.only_gains(view regclass, shape regclass) RETURNS boolean
LANGUAGE sql STABLE AS $$
  SELECT NOT EXISTS (SELECT place, name, type FROM freshet.columns_of(view)
                     EXCEPT SELECT place, name, type FROM freshet.columns_of(shape)) $$;

-- What users have built directly on a table. `number` is the column's; 0 for none in particular,
-- and NULL for the row type.
CREATE FUNCTION freshet.uses_of(table_id int)
RETURNS TABLE (view regclass, number int, class regclass, object oid, dependant text)
LANGUAGE sql STABLE AS $$
  SELECT v, CASE WHEN d.refclassid = 'pg_class'::regclass THEN d.refobjsubid END, d.classid,
    d.objid, CASE WHEN r.rulename = '_RETURN'
                  THEN pg_describe_object('pg_class'::regclass, r.ev_class, 0)
                  ELSE pg_describe_object(d.classid, d.objid, d.objsubid) END
  FROM freshet.views_of(table_id) v
  JOIN pg_class c ON c.oid = v
  JOIN pg_type t ON t.oid = c.reltype
  CROSS JOIN LATERAL (VALUES ('pg_class'::regclass, c.oid), ('pg_type', t.oid),
                             ('pg_type', t.typarray)) part (class, oid)
  JOIN pg_depend d ON d.refclassid = part.class AND d.refobjid = part.oid AND d.deptype = 'n'
  LEFT JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid
  WHERE r.oid IS NULL OR r.ev_class NOT IN (SELECT freshet.views_of(table_id)) $$;

-- The uses that the columns of `shape` would not serve; all of them, if it is NULL.
CREATE FUNCTION freshet.broken_by(table_id int, shape regclass)
RETURNS TABLE (dependant text, column_name name) LANGUAGE sql STABLE AS $$
  SELECT u.dependant, old.name FROM freshet.uses_of(table_id) u
  LEFT JOIN LATERAL freshet.columns_of(u.view) old ON old.number = u.number
  WHERE shape IS NULL
     OR u.number IS NULL AND NOT freshet.only_gains(u.view, shape)
     OR u.number > 0
        AND (old.name, old.type) NOT IN (SELECT name, type FROM freshet.columns_of(shape)) $$;

-- Keeps the view's options, which CREATE OR REPLACE would clear.
CREATE PROCEDURE freshet.redefine_view(view regclass, query text) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('CREATE OR REPLACE VIEW %s %s AS %s', view,
    (SELECT 'WITH (' || array_to_string(reloptions, ', ') || ')' FROM pg_class WHERE oid = view),
    query);
END $$;

CREATE FUNCTION freshet.role_name(role oid) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT CASE role WHEN 0 THEN 'PUBLIC' ELSE role::regrole::text END $$;

-- The statements that give `new` the options, privileges and comments of `old`.
CREATE FUNCTION freshet.inheritance(old regclass, new regclass) RETURNS SETOF text
LANGUAGE sql STABLE AS $$
  WITH part AS (
    SELECT 0 AS number, NULL::name AS name, relacl AS acl FROM pg_class WHERE oid = old
    UNION ALL
    SELECT attnum, attname, attacl FROM pg_attribute
    WHERE attrelid = old AND attname IN (SELECT name FROM freshet.columns_of(new)))
  -- Default privileges must not bring back what was revoked.
  SELECT format('REVOKE ALL ON %s FROM %s', new, freshet.role_name(grantee))
  FROM pg_class, aclexplode(relacl) WHERE oid = new AND grantee <> relowner
  UNION ALL
  SELECT format('GRANT %s %s ON %s TO %s %s', privilege_type, '(' || quote_ident(name) || ')', new,
    freshet.role_name(grantee), CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
  FROM part, aclexplode(acl)
  UNION ALL
  SELECT format('COMMENT ON %s IS %L',
    coalesce('COLUMN ' || new || '.' || quote_ident(name), 'VIEW ' || new), description)
  FROM part JOIN pg_description
    ON (classoid, objoid, objsubid) = ('pg_class'::regclass::oid, old::oid, number)
  UNION ALL
  SELECT format('ALTER VIEW %s SET (%s)', new, option)
  FROM pg_class, unnest(reloptions) option WHERE oid = old $$;

-- The statements that define again, by the table's name, the views and functions that use it. A
-- list of column aliases goes by position, so a view that has one would change its meaning.
CREATE FUNCTION freshet.redefinitions(table_id int) RETURNS SETOF text LANGUAGE sql STABLE AS $$
  SELECT DISTINCT CASE WHEN r.oid IS NULL THEN pg_get_functiondef(u.object)
    ELSE format('CALL freshet.redefine_view(%s, %L)', c.oid, pg_get_viewdef(c.oid)) END
  FROM freshet.uses_of(table_id) u
  LEFT JOIN pg_rewrite r ON u.class = 'pg_rewrite'::regclass AND r.oid = u.object
  LEFT JOIN pg_class c ON c.oid = r.ev_class AND c.relkind = 'v' AND r.rulename = '_RETURN'
    AND c.relpersistence <> 't'
  LEFT JOIN pg_proc f ON u.class = 'pg_proc'::regclass AND f.oid = u.object
  WHERE u.view = freshet.view_of(table_id)
    AND pg_has_role(coalesce(c.relowner, f.proowner), 'USAGE')
    AND coalesce(r.ev_action, f.prosqlbody)::text !~ ':alias \{ALIAS :aliasname \S+ :colnames \(' $$;

CREATE PROCEDURE freshet.update_relays(table_id int, newest regclass) LANGUAGE plpgsql AS $$
DECLARE
  present regclass := freshet.view_of(table_id);
  relay regclass;
  list text;
BEGIN
  -- The newest comes last, since the others read it until they are defined anew.
  FOR relay IN SELECT v FROM freshet.views_of(table_id) v WHERE v <> present ORDER BY v = newest
  LOOP
    IF EXISTS (SELECT FROM freshet.uses_of(table_id) WHERE view = relay) THEN
      SELECT string_agg(coalesce(quote_ident(kept.name), format('NULL::%s AS %I', c.type, c.name)),
                        ', ' ORDER BY c.place) INTO list
      FROM freshet.columns_of(relay) c LEFT JOIN freshet.columns_of(present) kept USING (name, type);
      CALL freshet.redefine_view(relay, format('SELECT %s FROM %s', list, present));
    ELSE
      EXECUTE format('DROP VIEW %s', relay);
    END IF;
  END LOOP;
END $$;

CREATE PROCEDURE freshet.change_view(table_id int, shape regclass, query text)
LANGUAGE plpgsql AS $$
DECLARE
  old regclass := freshet.view_of(table_id);
  name text := old::text;
  redefinitions text[];
  statement text;
BEGIN
  IF freshet.only_gains(old, shape) THEN
    CALL freshet.redefine_view(old, query);
    RETURN;
  END IF;
  redefinitions := ARRAY(SELECT freshet.redefinitions(table_id));
  -- Readers lock a user's view before ours, so we do too: by defining it as it is.
  FOREACH statement IN ARRAY redefinitions LOOP
    EXECUTE statement;
  END LOOP;
  EXECUTE format('ALTER VIEW %s RENAME TO relay_%s_%s', old, table_id, old::oid);
  EXECUTE format('ALTER VIEW %s SET SCHEMA freshet_data', old);
  EXECUTE format('CREATE VIEW %s AS %s', name, query);
  FOREACH statement IN ARRAY ARRAY(SELECT freshet.inheritance(old, name::regclass)) || redefinitions
  LOOP
    EXECUTE statement;
  END LOOP;
  CALL freshet.update_relays(table_id, old);
END $$;

-- The view of a table without data calls this, once for each query.
CREATE FUNCTION freshet.refuse_unpopulated(table_id int) RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RAISE object_not_in_prerequisite_state USING
    MESSAGE = format('dynamic table "%s" has not been populated',
                     (SELECT table_name FROM freshet.publications WHERE id = table_id)),
    HINT = 'Use the REFRESH DYNAMIC TABLE command.';
END $$;
GRANT EXECUTE ON FUNCTION freshet.refuse_unpopulated TO PUBLIC;
