-- The functions that Freshet has and PostgreSQL lacks, for queries that PostgreSQL runs. They are
-- part of version 1 of the freshet schema, so a change to them needs a migration.

CREATE FUNCTION freshet.lesser(a anyelement, b anyelement) RETURNS anyelement
    LANGUAGE sql STRICT IMMUTABLE AS 'SELECT least(a, b)';
CREATE AGGREGATE freshet.any_value(anyelement) (SFUNC = freshet.lesser, STYPE = anyelement);

-- No one type holds both arguments, so the state is the best pair so far as text.
CREATE FUNCTION freshet.keep_best(best text[], x anyelement, y anycompatible, upward boolean)
    RETURNS text[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    best_x x%TYPE := best[1];
    best_y y%TYPE := best[2];
BEGIN
    IF y IS NULL THEN
        RETURN best;
    ELSIF best IS NULL OR (y <> best_y AND (y > best_y) = upward)
        OR (y = best_y AND (best_x IS NULL OR (x > best_x) = upward)) THEN
        RETURN ARRAY[x::text, y::text];
    END IF;
    RETURN best;
END $$;
CREATE FUNCTION freshet.keep_least(best text[], x anyelement, y anycompatible) RETURNS text[]
    LANGUAGE sql STABLE AS 'SELECT freshet.keep_best(best, x, y, false)';
CREATE FUNCTION freshet.keep_greatest(best text[], x anyelement, y anycompatible) RETURNS text[]
    LANGUAGE sql STABLE AS 'SELECT freshet.keep_best(best, x, y, true)';
CREATE FUNCTION freshet.kept(best text[], x anyelement, y anycompatible) RETURNS anyelement
    LANGUAGE plpgsql STABLE AS 'BEGIN x := best[1]; RETURN x; END';
CREATE AGGREGATE freshet.min_by(anyelement, anycompatible)
    (SFUNC = freshet.keep_least, STYPE = text[], FINALFUNC = freshet.kept, FINALFUNC_EXTRA);
CREATE AGGREGATE freshet.max_by(anyelement, anycompatible)
    (SFUNC = freshet.keep_greatest, STYPE = text[], FINALFUNC = freshet.kept, FINALFUNC_EXTRA);

-- The worker has checked the mapping's shape. With freshet.add_ids off, a new value gives NULL.
CREATE FUNCTION freshet.hg_id_encoding_int8(value text, mapping text) RETURNS bigint
    LANGUAGE plpgsql STRICT AS $$
DECLARE
    parts text[] := array_prepend('public', parse_ident(mapping));
    relation regclass := format('%I.%I', VARIADIC parts[cardinality(parts) - 1:]);
    value_column name;
    id_column name;
    id bigint;
BEGIN
    SELECT min(attname) FILTER (WHERE typcategory = 'S'), min(attname) FILTER (WHERE typcategory = 'N')
        INTO value_column, id_column
        FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = relation AND attnum > 0;
    FOR attempt IN 1..2 LOOP
        EXECUTE format('SELECT %I FROM %s WHERE %I = $1', id_column, relation, value_column)
            INTO id USING value;
        EXIT WHEN id IS NOT NULL OR current_setting('freshet.add_ids', true) = 'off';
        EXECUTE format('INSERT INTO %s (%I) VALUES ($1) ON CONFLICT (%2$I) DO NOTHING',
                       relation, value_column) USING value;
    END LOOP;
    RETURN id;
END $$;
CREATE FUNCTION freshet.hg_id_encoding_int64(text, text) RETURNS bigint
    LANGUAGE sql AS 'SELECT freshet.hg_id_encoding_int8($1, $2)';
CREATE FUNCTION freshet.hg_id_encoding_int4(text, text) RETURNS int
    LANGUAGE sql AS 'SELECT freshet.hg_id_encoding_int8($1, $2)::int';
CREATE FUNCTION freshet.hg_id_encoding_int32(text, text) RETURNS int
    LANGUAGE sql AS 'SELECT freshet.hg_id_encoding_int8($1, $2)::int';

-- Roaring's portable format. All three kinds of container are read; none is written as runs.
CREATE FUNCTION freshet.put_u16(n bigint) RETURNS bytea LANGUAGE sql STRICT IMMUTABLE
    AS $$ SELECT set_byte(set_byte('\x0000', 0, (n & 255)::int), 1, (n >> 8 & 255)::int) $$;
CREATE FUNCTION freshet.put_u32(n bigint) RETURNS bytea LANGUAGE sql STRICT IMMUTABLE
    AS 'SELECT freshet.put_u16(n) || freshet.put_u16(n >> 16)';
CREATE FUNCTION freshet.get_u16(b bytea, at int) RETURNS int LANGUAGE sql STRICT IMMUTABLE
    AS 'SELECT get_byte(b, at) + 256 * get_byte(b, at + 1)';

CREATE FUNCTION freshet.rb_build(ids bigint[]) RETURNS bytea LANGUAGE sql STRICT IMMUTABLE AS $$
    WITH chunks AS (
        SELECT id >> 16 AS high, count(*) AS n, array_agg(id & 65535 ORDER BY id) AS lows
        FROM (SELECT DISTINCT id::int & 4294967295 AS id FROM unnest(ids) id) AS unsigned
        WHERE id IS NOT NULL GROUP BY 1),
    containers AS (
        SELECT high, n, CASE WHEN n <= 4096
            THEN (SELECT string_agg(freshet.put_u16(low), '' ORDER BY low) FROM unnest(lows) low)
            ELSE (SELECT string_agg(freshet.put_u16(coalesce(bits, 0)), '' ORDER BY word)
                  FROM generate_series(0, 4095) word
                  LEFT JOIN (SELECT low >> 4 AS word, bit_or(1 << (low & 15)::int) AS bits
                             FROM unnest(lows) low GROUP BY 1) AS used USING (word)) END AS body
        FROM chunks),
    placed AS (
        SELECT *, 8 + 8 * count(*) OVER () + sum(length(body)) OVER (ORDER BY high) - length(body) AS at
        FROM containers)
    SELECT freshet.put_u32(12346) || freshet.put_u32(count(*)) || coalesce(
        string_agg(freshet.put_u16(high) || freshet.put_u16(n - 1), '' ORDER BY high)
        || string_agg(freshet.put_u32(at), '' ORDER BY high) || string_agg(body, '' ORDER BY high), '')
    FROM placed
$$;
CREATE FUNCTION freshet.rb_build_any(ids bigint[]) RETURNS bytea LANGUAGE sql STRICT IMMUTABLE
    AS $$ SELECT freshet.rb_build(nullif(array_remove(ids, NULL), '{}')) $$;
CREATE AGGREGATE freshet.rb_build_agg(bigint)
    (SFUNC = array_append, STYPE = bigint[], INITCOND = '{}', FINALFUNC = freshet.rb_build_any);

CREATE FUNCTION freshet.rb_values(b bytea) RETURNS SETOF int LANGUAGE plpgsql STRICT IMMUTABLE AS $$
DECLARE
    has_runs boolean := freshet.get_u16(b, 0) = 12347;
    containers int := CASE WHEN has_runs THEN freshet.get_u16(b, 2) + 1
                           ELSE freshet.get_u16(b, 4) + 65536 * freshet.get_u16(b, 6) END;
    header int := CASE WHEN has_runs THEN 4 + (containers + 7) / 8 ELSE 8 END;
    at int := header + containers * CASE WHEN has_runs AND containers < 4 THEN 4 ELSE 8 END;
    base int;
    n int;
BEGIN
    IF NOT has_runs AND freshet.get_u16(b, 0) <> 12346 THEN
        RAISE invalid_binary_representation USING MESSAGE = 'the value is not a Roaring bitmap';
    END IF;
    FOR i IN 0..containers - 1 LOOP
        base := freshet.get_u16(b, header + 4 * i) << 16;
        n := freshet.get_u16(b, header + 4 * i + 2) + 1;
        IF (CASE WHEN has_runs THEN get_bit(b, 32 + i) = 1 END) THEN
            n := freshet.get_u16(b, at);
            RETURN QUERY SELECT base + freshet.get_u16(b, at + 2 + 4 * run) + step
                FROM generate_series(0, n - 1) run,
                     generate_series(0, freshet.get_u16(b, at + 4 + 4 * run)) step;
            at := at + 2 + 4 * n;
        ELSIF n <= 4096 THEN
            RETURN QUERY SELECT base + freshet.get_u16(b, at + 2 * k) FROM generate_series(0, n - 1) k;
            at := at + 2 * n;
        ELSE
            RETURN QUERY SELECT base + k FROM generate_series(0, 65535) k
                WHERE get_bit(b, 8 * at::bigint + k) = 1;
            at := at + 8192;
        END IF;
    END LOOP;
END $$;
CREATE FUNCTION freshet.rb_to_array(bytea) RETURNS int[] LANGUAGE sql STRICT IMMUTABLE
    AS $$ SELECT ARRAY(SELECT freshet.rb_values($1 || '')) $$;
CREATE FUNCTION freshet.rb_cardinality(bytea) RETURNS bigint LANGUAGE sql STRICT IMMUTABLE
    AS 'SELECT cardinality(freshet.rb_to_array($1))::bigint';
CREATE FUNCTION freshet.rb_contains(bytea, int) RETURNS boolean LANGUAGE sql STRICT IMMUTABLE
    AS 'SELECT $2 = ANY (freshet.rb_to_array($1))';
CREATE FUNCTION freshet.rb_or(bytea, bytea) RETURNS bytea LANGUAGE sql STRICT IMMUTABLE
    AS 'SELECT freshet.rb_build(freshet.rb_to_array($1) || freshet.rb_to_array($2))';
CREATE FUNCTION freshet.rb_and(bytea, bytea) RETURNS bytea LANGUAGE sql STRICT IMMUTABLE
    AS 'SELECT freshet.rb_build(ARRAY(SELECT unnest(freshet.rb_to_array($1))
                                      INTERSECT SELECT unnest(freshet.rb_to_array($2))))';
