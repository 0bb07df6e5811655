-- What Freshet has and PostgreSQL 15 lacks, defined in SQL so that PostgreSQL can be the oracle.

CREATE FUNCTION lesser(a anyelement, b anyelement) RETURNS anyelement
    LANGUAGE sql STRICT AS 'SELECT least(a, b)';
CREATE AGGREGATE any_value(anyelement) (SFUNC = lesser, STYPE = anyelement);

-- The first value, which any_value gives from PostgreSQL 16 on, and in Freshet for ordered inputs.
CREATE FUNCTION former(a anyelement, b anyelement) RETURNS anyelement
    LANGUAGE sql STRICT AS 'SELECT a';
CREATE AGGREGATE any_value_first(anyelement) (SFUNC = former, STYPE = anyelement);

-- The state is the best row so far as text, since no one type holds both arguments.
CREATE FUNCTION keep_min_by(best text[], x anyelement, y anycompatible) RETURNS text[]
    LANGUAGE plpgsql AS $$
DECLARE
    best_x x%TYPE := best[1];
    best_y y%TYPE := best[2];
BEGIN
    IF y IS NOT NULL
        AND (best IS NULL OR y < best_y OR y = best_y AND (best_x IS NULL OR x < best_x)) THEN
        RETURN ARRAY[x::text, y::text];
    END IF;
    RETURN best;
END $$;

CREATE FUNCTION keep_max_by(best text[], x anyelement, y anycompatible) RETURNS text[]
    LANGUAGE plpgsql AS $$
DECLARE
    best_x x%TYPE := best[1];
    best_y y%TYPE := best[2];
BEGIN
    IF y IS NOT NULL
        AND (best IS NULL OR y > best_y OR y = best_y AND (best_x IS NULL OR x > best_x)) THEN
        RETURN ARRAY[x::text, y::text];
    END IF;
    RETURN best;
END $$;

CREATE FUNCTION kept(best text[], x anyelement, y anycompatible) RETURNS anyelement
    LANGUAGE plpgsql AS 'BEGIN x := best[1]; RETURN x; END';

CREATE AGGREGATE min_by(anyelement, anycompatible)
    (SFUNC = keep_min_by, STYPE = text[], FINALFUNC = kept, FINALFUNC_EXTRA);
CREATE AGGREGATE max_by(anyelement, anycompatible)
    (SFUNC = keep_max_by, STYPE = text[], FINALFUNC = kept, FINALFUNC_EXTRA);

-- A bitmap is an array here, so a query must read it rather than select it. Its order is that of
-- the values' 32 bits.
CREATE FUNCTION rb_to_array(ids int[]) RETURNS int[] LANGUAGE sql STRICT
    AS 'SELECT ARRAY(SELECT id FROM unnest(ids) AS id GROUP BY id ORDER BY id < 0, id)';
CREATE FUNCTION rb_add(ids int[], id bigint) RETURNS int[] LANGUAGE sql
    AS 'SELECT CASE WHEN id IS NULL THEN ids ELSE ids || id::int END';
CREATE AGGREGATE rb_build_agg(bigint) (SFUNC = rb_add, STYPE = int[], FINALFUNC = rb_to_array);
CREATE FUNCTION rb_cardinality(ids int[]) RETURNS bigint LANGUAGE sql STRICT
    AS 'SELECT cardinality(ids)::bigint';
CREATE FUNCTION rb_contains(ids int[], id int) RETURNS boolean LANGUAGE sql STRICT
    AS 'SELECT id = ANY (ids)';
CREATE FUNCTION rb_or(a int[], b int[]) RETURNS int[] LANGUAGE sql STRICT
    AS 'SELECT rb_to_array(a || b)';
CREATE FUNCTION rb_and(a int[], b int[]) RETURNS int[] LANGUAGE sql STRICT
    AS 'SELECT rb_to_array(ARRAY(SELECT unnest(a) INTERSECT SELECT unnest(b)))';
