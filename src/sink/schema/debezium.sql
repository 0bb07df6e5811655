-- Functions for dynamic tables that write to a table of the user's, or to a Kafka topic.

-- Whether a column of the first type takes every value of the second unchanged.
CREATE FUNCTION freshet.holds(wide regtype, wide_mod int, narrow regtype, narrow_mod int)
RETURNS boolean LANGUAGE sql STABLE AS $$
  SELECT CASE
    WHEN wide = narrow AND wide_mod IN (narrow_mod, -1) THEN true
    WHEN ARRAY[wide, narrow] <@ '{text,varchar}'
      THEN wide_mod = -1 OR narrow_mod BETWEEN 0 AND wide_mod
    WHEN wide = narrow AND ARRAY[wide] <@ '{time,timestamp,timestamptz}'
      THEN wide_mod >= coalesce(nullif(narrow_mod, -1), 6)
    WHEN wide = narrow AND wide = 'numeric'::regtype THEN narrow_mod <> -1
      AND (wide_mod - 4) % 65536 >= (narrow_mod - 4) % 65536
      AND (wide_mod - 4) / 65536 - (wide_mod - 4) % 65536
          >= (narrow_mod - 4) / 65536 - (narrow_mod - 4) % 65536
    ELSE wide_mod = -1 AND (ARRAY[narrow, wide] = '{int2,int4}' OR ARRAY[narrow, wide] = '{float4,float8}'
      OR ARRAY[narrow] <@ '{int2,int4}' AND ARRAY[wide] <@ '{int8,numeric,float8}'
      OR ARRAY[narrow, wide] = '{int8,numeric}') END $$;

-- Formats the year as Java does: 1 BC is the year 0, and a year of five digits has a sign.
CREATE FUNCTION freshet.iso_time(moment timestamptz) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN NOT isfinite(moment) THEN moment::text
    ELSE CASE WHEN year < 0 THEN to_char(year + 1, 'FM0000') WHEN year > 9999 THEN '+' || year
              ELSE to_char(year, 'FM0000') END || to_char(utc, '-MM-DD"T"HH24:MI:SS.US"Z"') END
  FROM timezone('UTC', moment) utc, date_part('year', utc) year $$;

-- How Debezium sends each type, with decimals and intervals as strings. Any other goes as its text.
CREATE VIEW freshet.encodings (type, connect_type, logical_name, template) AS VALUES
  ('bool'::regtype, 'boolean', NULL, '%s'),
  ('int2', 'int16', NULL, '%s'),
  ('int4', 'int32', NULL, '%s'),
  ('int8', 'int64', NULL, '%s'),
  ('float4', 'float', NULL, '%s'),
  ('float8', 'double', NULL, '%s'),
  ('bpchar', 'string', NULL, '%s'),
  ('bytea', 'bytes', NULL, $$replace(encode(%s, 'base64'), E'\n', '')$$),
  ('uuid', 'string', 'data.Uuid', '%s'),
  ('json', 'string', 'data.Json', '%s::text'),
  ('jsonb', 'string', 'data.Json', '%s::text'),
  ('interval', 'string', 'time.Interval', '%s::text'),
  ('time', 'int64', 'time.MicroTime', '(extract(epoch FROM %s) * 1000000)::bigint'),
  ('date', 'int32', 'time.Date',
   $$CASE %1$s WHEN 'infinity' THEN 2146033979 WHEN '-infinity' THEN -2147472691
       ELSE %1$s - '1970-01-01' END$$),
  ('timestamp', 'int64', 'time.MicroTimestamp',
   $$CASE %1$s WHEN 'infinity' THEN 9223372036854775807 WHEN '-infinity' THEN -9223372036854775808
       ELSE (extract(epoch FROM %1$s) * 1000000)::bigint END$$),
  ('timestamptz', 'string', 'time.ZonedTimestamp',
   'freshet.iso_time(%s)');

-- For the columns that `chosen` lists, or for all: the fields of their Connect schema, and the SQL
-- that makes JSON of a row called `n`.
CREATE FUNCTION freshet.encoder(relation regclass, chosen text[], OUT fields text, OUT query text)
LANGUAGE sql STABLE AS $$
  WITH c AS (
    SELECT attnum, attname, t.typcategory = 'A' AS is_array, coalesce(template, '%s::text') AS template,
      jsonb_strip_nulls(jsonb_build_object('type', coalesce(connect_type, 'string'), 'optional', true,
                                           'name', 'io.debezium.' || logical_name)) AS schema
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN freshet.encodings e ON e.type = CASE t.typcategory WHEN 'A' THEN t.typelem ELSE t.oid END
    WHERE attrelid = relation AND attnum > 1 AND (chosen IS NULL OR attname = ANY (chosen)))
  SELECT coalesce(jsonb_agg(jsonb_build_object('field', attname) || CASE WHEN is_array
      THEN jsonb_build_object('type', 'array', 'optional', true, 'items', schema) ELSE schema END
      ORDER BY attnum), '[]')::text,
    format('(SELECT to_json(r.*)::text FROM (SELECT %s) r)', string_agg(CASE WHEN is_array
      THEN format('CASE WHEN n.%1$I IS NOT NULL THEN ARRAY(SELECT %2$s FROM unnest(n.%1$I) u (e)) END',
                  attname, format(template, 'u.e'))
      ELSE format(template, format('n.%I', attname)) END || format(' AS %I', attname), ', '
      ORDER BY attnum))
  FROM c $$;
