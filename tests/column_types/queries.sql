-- Each query must be incremental, and have PostgreSQL's rows and column types.
SELECT * FROM items;

-- Enums
SELECT level, count(*), min(id) FROM items GROUP BY level;
SELECT grp, min(level), max(level), count(DISTINCT level) FROM items GROUP BY grp;
SELECT id FROM items WHERE level > 'normal' OR level BETWEEN 'low' AND 'normal' AND grp = 1;
SELECT id, level IN ('high', 'low') AS a, level = ANY ('{critical,low}') AS b, level < ALL (levels) FROM items;
SELECT id, level FROM items ORDER BY level DESC NULLS LAST, id LIMIT 7;
SELECT id, rank() OVER (PARTITION BY grp ORDER BY level), lag(level, 1, 'low') OVER (ORDER BY id) FROM items;
SELECT id, max(level) OVER (ORDER BY id ROWS 2 PRECEDING), count(*) OVER (ORDER BY level) AS n FROM items;
SELECT a.id, count(*) FROM items a JOIN items b ON a.level < b.level AND a.grp = b.grp GROUP BY a.id;
SELECT a.id, count(b.id) FROM items a LEFT JOIN items b USING (level) GROUP BY a.id;
SELECT id FROM items WHERE level >= (SELECT max(level) FROM items WHERE grp = 1);
SELECT id, (SELECT count(*) FROM items b WHERE b.level > a.level) FROM items a;
SELECT id, greatest(level, 'normal'), coalesce(level, 'low'), nullif(level, 'high'), CASE WHEN grp = 1 THEN level ELSE 'critical' END AS a FROM items;
SELECT id, level::text || '!' AS a, 'is ' || level AS b, (level::text)::severity AS c, to_jsonb(level), levels::text[] FROM items;
SELECT grp, array_agg(level ORDER BY level), string_agg(level::text, ',' ORDER BY level DESC), mode() WITHIN GROUP (ORDER BY level), percentile_disc(0.5) WITHIN GROUP (ORDER BY level) FROM items GROUP BY grp;
SELECT grp, min(levels), max(levels) FROM items GROUP BY grp;
SELECT id, levels[1] AS e, levels || level AS a, levels @> '{low}' AS b, array_position(levels, 'high'), ARRAY[level, 'low'] AS c, levels > '{normal}' AS d FROM items;
SELECT l, count(*) FROM items, unnest(levels) l WHERE l > 'low' GROUP BY l;
SELECT level FROM items WHERE grp = 1 UNION SELECT 'high' EXCEPT SELECT level FROM items WHERE grp = 2 AND id < 9;
SELECT DISTINCT ON (grp) grp, level, id FROM items ORDER BY grp, level, id;
SELECT level, grp, count(*) FROM items GROUP BY ROLLUP (level, grp);
SELECT id, size, size < 'l' AS small, 'x''l'::shop.size AS largest FROM items;
SELECT level, v.n FROM (SELECT DISTINCT level FROM items) a FULL JOIN (VALUES ('low'::severity, 1), ('high', 2)) v (level, n) USING (level);
SELECT id, level IN (SELECT level FROM items WHERE grp = 2) AS a, level > ANY (SELECT level FROM items WHERE grp = 1) AS b, level <> ALL (SELECT 'low'::severity) AS c FROM items;
SELECT id, CASE level WHEN 'low' THEN 1 WHEN 'high' THEN 2 END AS a, format('%s %L', level, levels), array_remove(levels, 'low'), array_cat(levels, '{low}'), array_fill(level, '{2}'), ARRAY[]::severity[] AS b, array_to_string(levels, '+') FROM items;
SELECT grp, percentile_disc('{0.1,0.9}'::float8[]) WITHIN GROUP (ORDER BY level), array_agg(DISTINCT level), jsonb_object_agg(id, level) FROM items GROUP BY grp;
SELECT id, ARRAY(SELECT DISTINCT b.level FROM items b WHERE b.grp = a.grp ORDER BY 1) FROM items a;

-- Domains
SELECT id, price * 2 AS a, coalesce(price, price) AS b, coalesce(price, 0) AS c, price::numeric AS d, (price + 0.004)::amount AS e, ARRAY[price] AS f FROM items;
SELECT grp, sum(price), min(price), array_agg(price ORDER BY id) FROM items GROUP BY grp;
SELECT price FROM items UNION SELECT price FROM items;
SELECT id, lag(price) OVER (ORDER BY id), scores, scores[1] AS a, scores || 1 AS b, scores[1:1] AS c FROM items;
SELECT email::text ILIKE 'A%' AS a, count(DISTINCT email), count(*) FILTER (WHERE email = 'ANN@X') AS b FROM items GROUP BY 1;
SELECT id, price FROM items WHERE price > (SELECT avg(price) FROM items) OR email IN ('BOB@Y', 'a@b');
SELECT a.id, count(*) FROM items a JOIN items b ON a.email = b.email AND a.scores >= b.scores GROUP BY a.id;

-- citext
SELECT lower(tag), count(*) FROM (SELECT tag, count(*) FROM items GROUP BY tag) t GROUP BY 1;
SELECT count(DISTINCT tag), count(DISTINCT tag::text) AS spellings, lower(min(tag)) AS a, lower(max(tag)) AS b FROM items;
SELECT id, tag = 'KILN' AS a, tag = 'KILN'::text AS b, tag < 'Hearth' AS c, tag IN ('kiLN', 'é') AS d, tag = ANY ('{GLAZE}') AS e, tag IS DISTINCT FROM 'kilN' AS f FROM items;
SELECT id, tag LIKE 'k%' AS a, tag NOT LIKE '_I%'::text AS b, tag ~ '^K' AS c, tag !~ 'z' AS d, tag SIMILAR TO '(k|g)%' AS e, 'kiln'::text LIKE tag AS f FROM items;
SELECT id, tag || '!' AS a, length(tag), position('K' IN tag), coalesce(tag, 'x') AS b, coalesce(tag, 'x'::text) AS c, 'KILN'::citext = 'kiln' AS d FROM items;
SELECT a.id, count(*) FROM items a JOIN items b ON a.tag = b.tag GROUP BY a.id;
SELECT a.id, count(*) FROM items a JOIN items b ON a.tag > b.tag GROUP BY a.id;
SELECT id, (SELECT count(*) FROM items b WHERE b.tag::text = a.tag::text) AS a, (SELECT count(*) FROM items b WHERE b.tag <= a.tag) AS b FROM items a;
SELECT id, dense_rank() OVER (ORDER BY tag), count(*) OVER (PARTITION BY tag) FROM items;
SELECT id, tag FROM items ORDER BY tag, id LIMIT 9;
SELECT id, tags @> '{KILN}' AS a, array_position(tags, tag), tags = '{kiln,GLAZE}' AS b FROM items;
SELECT count(*) FROM (SELECT tag FROM items INTERSECT SELECT upper(tag)::citext FROM items) t;

-- money, inet, bit and timetz. The programs in tests/oracle compare each of their functions.
SELECT grp, sum(cost), min(cost), max(cost), sum(cost * 1.5) / count(*) AS a, sum(cost::numeric) AS b FROM items GROUP BY grp;
SELECT id, sum(cost) OVER (ORDER BY cost, id) FROM items WHERE cost > '1.00';
SELECT net, count(*), min(host), max(host) FROM items GROUP BY net;
SELECT a.id, count(*) FROM items a JOIN items b ON a.host <<= b.net GROUP BY a.id;
SELECT a.id, count(*) FROM items a JOIN items b ON a.host = b.net OR a.host > b.net GROUP BY a.id;
SELECT a.id, b.id AS other FROM items a JOIN items b ON a.host = b.net;
SELECT id, row_number() OVER (ORDER BY host, id), host || '' AS a, text(host) FROM items;
SELECT flags, count(*), flags & B'1010' AS a, flags::int AS b, (flags || X'F')::varbit AS c, 5::bit(4) < flags AS d FROM items GROUP BY flags;
SELECT opens, count(*), opens > '12:00+02' AS a, date '2030-01-01' + opens AS b FROM items GROUP BY opens;
SELECT grp, min(opens), max(opens) FROM items GROUP BY grp;

-- Carried types pass through.
SELECT id, span, extras, span IS NULL AS a, coalesce(span, NULL) AS b, lag(extras) OVER (ORDER BY id) FROM items;
SELECT a.id, b.span FROM items a LEFT JOIN items b ON b.id = a.grp;
SELECT grp, count(extras) FROM items GROUP BY grp;
SELECT id, span FROM items UNION ALL SELECT -id, NULL FROM items;
SELECT id, span, count(*) FROM items GROUP BY id;
SELECT id, (SELECT b.span FROM items b WHERE b.grp = a.grp ORDER BY b.id LIMIT 1), (SELECT a.span FROM items b WHERE b.id = a.grp) AS own FROM items a;
SELECT DISTINCT ON (grp) grp, extras, ARRAY[span] AS spans FROM items ORDER BY grp, id;
