-- Declared comments, indexes and grants. What users have added by hand is left alone.

CREATE FUNCTION freshet.index_statements(storage text, indexes jsonb)
RETURNS TABLE (name text, statement text) LANGUAGE sql STABLE AS $$
  SELECT DISTINCT name, format('CREATE INDEX %I ON freshet_data.%I USING %I (%s)', name, storage,
    index ->> 'method',
    (SELECT string_agg(quote_ident(part ->> 0) || CASE WHEN part -> 1 = 'true' THEN ' DESC' ELSE '' END,
                       ', ' ORDER BY place)
     FROM jsonb_array_elements(index -> 'columns') WITH ORDINALITY p (part, place)))
  FROM jsonb_array_elements(indexes) index,
    concat(storage, '_i', left(encode(sha256(textsend(index::text)), 'hex'), 8)) name $$;

-- The comment under the empty name is the view's own.
CREATE FUNCTION freshet.furnishing_statements(table_id int, wanted jsonb) RETURNS SETOF text
LANGUAGE sql STABLE AS $$
  WITH t AS (
    SELECT storage_name, furnishing AS had, freshet.view_of(id) AS view
    FROM freshet.publications WHERE id = table_id),
  role AS (
    SELECT name, CASE name WHEN 'public' THEN 'PUBLIC' ELSE quote_ident(name) END AS quoted,
      coalesce(wanted -> 'readers' ? name, false) AS is_wanted
    FROM t, jsonb_array_elements_text(coalesce(had -> 'readers', '[]')
                                      || coalesce(wanted -> 'readers', '[]')) name)
  SELECT format('COMMENT ON %s IS %L',
    CASE key WHEN '' THEN 'VIEW ' || view ELSE format('COLUMN %s.%I', view, key) END,
    wanted -> 'comments' ->> key)
  FROM t, jsonb_object_keys(coalesce(had -> 'comments', '{}') || coalesce(wanted -> 'comments', '{}')) key
  WHERE key = '' OR wanted -> 'comments' ? key OR key IN (SELECT name FROM freshet.columns_of(view))
  UNION ALL
  SELECT format(CASE WHEN is_wanted THEN 'GRANT SELECT ON %s TO %s' ELSE 'REVOKE SELECT ON %s FROM %s' END,
                view, quoted)
  FROM t, role WHERE is_wanted OR name = 'public' OR to_regrole(quoted) IS NOT NULL
  UNION ALL
  SELECT statement FROM t, freshet.index_statements(storage_name, wanted -> 'indexes')
  WHERE to_regclass(format('freshet_data.%I', name)) IS NULL
  UNION ALL
  SELECT format('DROP INDEX IF EXISTS freshet_data.%I', name)
  FROM t, freshet.index_statements(storage_name, had -> 'indexes')
  WHERE name NOT IN (SELECT name FROM freshet.index_statements(storage_name, wanted -> 'indexes')) $$;

CREATE PROCEDURE freshet.furnish(table_id int, wanted jsonb, hash bigint) LANGUAGE plpgsql AS $$
DECLARE
  statement text;
BEGIN
  FOREACH statement IN ARRAY ARRAY(SELECT freshet.furnishing_statements(table_id, wanted)) LOOP
    EXECUTE statement;
  END LOOP;
  UPDATE freshet.publications SET furnishing = wanted, furnished = hash WHERE id = table_id;
END $$;
