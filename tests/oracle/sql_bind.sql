-- One query a line, over the tables in tests/unit/sql/sources.c. Many are wrong on purpose.

-- Named arguments, and the syntax of time functions
SELECT make_interval(days => id), make_interval() AS a, make_interval(1, secs := '2') AS b FROM orders
SELECT make_date(day => 1, year => id, month => 2) FROM orders
SELECT make_timestamptz(2024, 1, 2, 3, 4, timezone => region, sec => 5) FROM orders
SELECT make_interval(days => 1, 2)
SELECT make_interval(days => 1, days => 2)
SELECT make_interval(1, years => 2)
SELECT make_interval(day => 1)
SELECT make_interval(days => 1.5)
SELECT make_interval(days => 'x')
SELECT make_date(2024, month => 1)
SELECT extract(year FROM DATE '2024-01-01'), DATE '2024-01-01' AT TIME ZONE region FROM orders
SELECT (DATE '2024-01-01', INTERVAL '1 day') OVERLAPS (DATE '2024-01-02', DATE '2024-01-03')

-- Select lists and names
SELECT * FROM orders
TABLE stock
SELECT FROM orders
SELECT * FROM ONLY visits;
SELECT o.*, 1 AS one FROM orders o
SELECT public.stock.*, public.stock.units AS again FROM stock
SELECT leads.name, sales.leads.met FROM sales.leads
SELECT "Mixed Case", ID, "region" AS "a""b", id AS U&"\00e9" FROM "orders"
SELECT * FROM stock AS s (a, b)
SELECT id AS a_name_that_is_much_longer_than_the_sixty_three_bytes_that_names_may_have FROM orders
SELECT *
SELECT * FROM order_s
SELECT * FROM leads
SELECT * FROM sales.orders
SELECT * FROM "Orders"
SELECT prize FROM orders
SELECT 'é', o.prize FROM orders o
SELECT x.id FROM orders
SELECT x.* FROM orders
SELECT orders.id FROM orders o
SELECT public.orders.id FROM orders o
SELECT public.o.id FROM orders o
SELECT sales.orders.id FROM orders
SELECT depot FROM stock s (a)
SELECT * FROM stock s (a, b, c, d)
SELECT a FROM stock s (a, a)
SELECT id AS n FROM orders WHERE n > 1
SELECT 'é' FROM orders WHERE
SELECT 'é', 'unterminated
SELECT id FORM orders

-- The names of columns without AS
SELECT id + 1 FROM orders
SELECT true
SELECT NULL
SELECT 'a'::text, 1::int, 1::bigint, 1::float, 1::real, 1::decimal, 'a'::char(2), 'a'::varchar, true::boolean
SELECT DATE '2024-01-01', INTERVAL '1 day', TIMESTAMP '2024-01-01', TIMESTAMP WITH TIME ZONE '2024-01-01', TIME '10:00'
SELECT price::int::text, (id + 1)::int::text, CAST(coalesce(id, 1) AS text) FROM orders
SELECT CASE WHEN paid THEN 1 END, CASE WHEN paid THEN 1 ELSE id END FROM orders
SELECT CASE WHEN paid THEN 1 ELSE 2::int END, CASE WHEN paid THEN 1 END::text FROM orders
SELECT nullif(id, 1), coalesce(id, 1), greatest(id, 1), least(id, 1), pg_catalog.date_trunc('day', placed) FROM orders
SELECT count(*), sum(id), pg_catalog.min(id), max(id)::text FROM orders
SELECT date(placed), text(id), int8(id), float8(price) FROM orders

-- Literals
SELECT 0 AS a, -1 AS b, 2147483647 AS c, 2147483648 AS d, -2147483648 AS e, -2147483649 AS f
SELECT 9223372036854775807 AS a, 9223372036854775808 AS b, -9223372036854775808 AS c, 1.0 AS d, 1e3 AS e, .5 AS f
SELECT '' AS a, E'\n' AS b, $$x$$ AS c, U&'\00e9' AS d, N'x' AS e, NULL AS f, false AS g
SELECT 1::numeric(5,-2) AS a, INTERVAL '1' DAY AS b, '1'::interval(2) AS c, '10:00'::time(1) AS d
SELECT 1e999999
SELECT 'x'::int
SELECT DATE 'x'
SELECT CAST('2024-13-01' AS date)
SELECT '99999'::smallint
SELECT 1::nothing
SELECT 1::numeric(0)
SELECT 1::text(3)
SELECT paid::date FROM orders
SELECT CAST(paid AS date) FROM orders

-- Operators and conditions
SELECT -id AS a, +price AS b, id OPERATOR(pg_catalog.+) 1 AS c, id != 1 AS d FROM orders
SELECT paid IS TRUE AS a, paid IS NOT TRUE AS b, paid IS FALSE AS c, paid IS NOT FALSE AS d, paid IS UNKNOWN AS e, NULL IS NOT UNKNOWN AS f FROM orders
SELECT id IS NULL AS a, 'x' IS NOT NULL AS b, id ISNULL AS c, id IS DISTINCT FROM 1.5 AS d, id IS NOT DISTINCT FROM NULL AS e FROM orders
SELECT id IN (1, 2.5) AS a, region NOT IN ('a', status) AS b, due IN ('2024-01-01') AS c FROM orders
SELECT id BETWEEN 1 AND 2 AS a, id NOT BETWEEN SYMMETRIC 2 AND price AS b, '1' BETWEEN id AND price AS c FROM orders
SELECT region LIKE 'a%' AS a, code NOT LIKE status AS b, region ILIKE 'a' AS c, region NOT ILIKE 'a#%' ESCAPE '#' AS d FROM orders
SELECT id FROM orders WHERE 'yes'
SELECT id FROM orders WHERE NULL
SELECT id FROM orders WHERE 'maybe'
SELECT id FROM orders WHERE id + 1
SELECT id FROM orders WHERE paid AND price
SELECT id FROM orders WHERE region OR paid
SELECT NOT id FROM orders
SELECT id IS NOT TRUE FROM orders
SELECT id IS UNKNOWN FROM orders
SELECT id + region FROM orders
SELECT -region FROM orders
SELECT id = 'x' FROM orders
SELECT 'x' < due FROM orders
SELECT '1' + '2'
SELECT id IN (1, '2', 'x') FROM orders
SELECT id IN (1, region) FROM orders
SELECT id NOT IN (1, region) FROM orders
SELECT id BETWEEN region AND 2 FROM orders
SELECT id NOT BETWEEN 1 AND region FROM orders
SELECT id BETWEEN '1' AND 'x' FROM orders
SELECT id LIKE 'a' FROM orders
SELECT id IS DISTINCT FROM region FROM orders

-- Conditionals
SELECT CASE id WHEN 1 THEN price WHEN 2.5 THEN id END AS a, CASE 'a' WHEN region THEN 'x' END AS b, CASE WHEN paid THEN NULL END AS c FROM orders
SELECT CASE WHEN paid THEN price ELSE price END AS a, CASE WHEN paid THEN status ELSE code END AS b, CASE WHEN true THEN price ELSE rate END AS c FROM orders
SELECT coalesce(price, price) AS a, coalesce(status, 'x') AS b, coalesce(NULL, NULL) AS c, nullif(price, 0) AS d, nullif(status, 'x') AS e, greatest(id, score) AS f FROM orders
SELECT CASE WHEN id THEN 1 END FROM orders
SELECT CASE id WHEN region THEN 1 END FROM orders
SELECT CASE id WHEN 'x' THEN 1 END FROM orders
SELECT CASE WHEN paid THEN id ELSE region END FROM orders
SELECT CASE WHEN paid THEN id WHEN NOT paid THEN due END FROM orders
SELECT CASE WHEN paid THEN 'x' ELSE id END FROM orders
SELECT coalesce(NULL, id, price, region) FROM orders
SELECT coalesce(id, 'x') FROM orders
SELECT least(due, id) FROM orders
SELECT nullif(id, region) FROM orders

-- Calls
SELECT nothing(id, 'a') FROM orders
SELECT date_trunc('day', id) FROM orders
SELECT date_trunc(DISTINCT 'day', placed) FROM orders
SELECT date_trunc('day', placed) FILTER (WHERE paid) FROM orders
SELECT sum(region) FROM orders
SELECT sum(*) FROM orders
SELECT sum('1') FROM orders
SELECT count() FROM orders
SELECT count(id, id) FROM orders
SELECT count('x') AS a, count(NULL) AS b, min('x') AS c, max(status) AS d, min(code) AS e, max(price) AS f FROM orders
SELECT sum(quantity) AS a, sum(points) AS b, avg(weight) AS c, sum(DISTINCT price) FILTER (WHERE paid) AS d, avg(wait) AS e FROM orders
SELECT count(*) FILTER (WHERE id) FROM orders
SELECT count(*) FILTER (WHERE count(*) > 1) FROM orders
SELECT sum(1 + count(*)) FROM orders
SELECT id FROM orders WHERE count(*) > 1
SELECT count(*)

-- Joins.
SELECT * FROM stock, visits
SELECT * FROM visits RIGHT JOIN stock ON true CROSS JOIN sales.leads
SELECT * FROM notes JOIN orders USING (id)
SELECT * FROM notes NATURAL FULL JOIN orders
SELECT * FROM stock a (x, y) JOIN (SELECT region AS y, id AS x FROM orders) b USING (y, x)
SELECT * FROM stock a (x, y) LEFT JOIN (SELECT status AS y, price AS x FROM orders) b USING (x, y)
SELECT * FROM (SELECT status, price, code FROM orders) a NATURAL FULL JOIN (SELECT status, price, code FROM orders) b
SELECT * FROM (SELECT code AS x, due AS y FROM orders) a NATURAL RIGHT JOIN (SELECT region AS x, seen AS y FROM orders) b
SELECT j.* FROM (notes JOIN orders USING (id)) j (a, b)
SELECT u.*, notes.raw FROM notes JOIN orders USING (id) AS u
SELECT u.raw FROM notes JOIN orders USING (id) AS u
SELECT 1 FROM notes JOIN orders USING (id) AS notes
SELECT 1 FROM (stock JOIN visits ON true) j (a, b, c, d, e, f)
SELECT stock.item FROM (stock JOIN visits ON true) j
SELECT stock.item FROM (stock JOIN visits ON true) j, stock
SELECT j.id FROM (notes CROSS JOIN orders) j
SELECT id FROM notes, orders
SELECT id FROM notes JOIN orders USING (id), orders o
SELECT 1 FROM orders, orders
SELECT 1 FROM orders a JOIN stock a ON true
SELECT 1 FROM orders, stock JOIN orders ON true
SELECT 1 FROM sales.leads, orders leads
SELECT 1 FROM orders, stock JOIN visits ON orders.id = visitor
SELECT 1 FROM orders, stock JOIN visits ON id = visitor
SELECT 1 FROM stock JOIN visits ON orders.id = visitor, orders
SELECT 1 FROM notes, stock JOIN orders ON id = units
SELECT 1 FROM orders JOIN (stock JOIN visits ON orders.id = visitor) ON true
SELECT 1 FROM orders JOIN stock ON units
SELECT 1 FROM orders JOIN stock ON count(*) > 0
SELECT 1 FROM orders JOIN stock ON row_number() OVER () > 0
SELECT 1 FROM orders JOIN stock ON id = item
SELECT 1 FROM orders JOIN stock USING (id)
SELECT 1 FROM orders JOIN stock USING (item)
SELECT 1 FROM orders JOIN notes USING (id, id)
SELECT 1 FROM orders CROSS JOIN notes JOIN notes n USING (id)
SELECT 1 FROM notes n NATURAL JOIN (orders CROSS JOIN notes)
SELECT 1 FROM orders JOIN visits v (id) USING (id)
SELECT 1 FROM notes a JOIN notes b USING (raw)
SELECT region, count(*) FROM orders JOIN stock ON id = depot GROUP BY id
SELECT item FROM orders JOIN stock ON id = depot GROUP BY id
SELECT region FROM orders JOIN notes USING (id) GROUP BY id
SELECT region FROM notes JOIN orders USING (id) GROUP BY id
SELECT id FROM notes FULL JOIN orders USING (id) GROUP BY notes.id, orders.id
SELECT j.page FROM (stock CROSS JOIN visits) j GROUP BY j.item

-- Grouping
SELECT region, price, count(*) FROM orders GROUP BY region, price, region
SELECT id % 2 + 1 AS a, count(*) FROM orders o GROUP BY o.id % 2
SELECT id % 2 AS a, 'x' AS b, NULL AS c FROM orders GROUP BY a, 2, c
SELECT region, paid FROM orders GROUP BY (region, paid), ()
SELECT region FROM orders GROUP BY DISTINCT region
SELECT 1 FROM orders GROUP BY ()
SELECT 1 FROM orders HAVING true
SELECT *, count(*) FROM orders GROUP BY id
SELECT units FROM stock GROUP BY item, depot HAVING units > 1
SELECT NOT (id IN (1, 2)) AS a, (paid AND id > 1) IS TRUE AS b FROM orders GROUP BY id IN (1, 2), paid AND id > 1
SELECT status::text || 'x' AS a, customer + 1.5 AS b FROM orders GROUP BY status::text, customer::numeric
SELECT status = 'a' AS a, price::numeric AS b, code::text AS c FROM orders GROUP BY status, price, code
SELECT CASE customer WHEN 1 THEN 'a' END, customer BETWEEN 1 AND 2 AS b FROM orders GROUP BY 1, 2
SELECT region AS a, region AS b FROM orders GROUP BY a
SELECT units FROM stock GROUP BY depot
SELECT page FROM visits GROUP BY visitor
SELECT region FROM (SELECT * FROM orders) s GROUP BY id
SELECT region, count(*) FROM orders
SELECT count(*), * FROM visits v
SELECT 1 + customer FROM orders GROUP BY customer + 1
SELECT b FROM stock s (a, b) GROUP BY a
SELECT status = 'a' FROM orders GROUP BY region
SELECT quantity AS customer FROM orders GROUP BY customer
SELECT region FROM orders GROUP BY region HAVING price > 1
SELECT region FROM orders GROUP BY id::bigint
SELECT id FROM orders HAVING true
SELECT count(*) AS n FROM orders HAVING n > 1
SELECT count(*) FROM orders HAVING count(*)
SELECT region FROM orders GROUP BY 2
SELECT region FROM orders GROUP BY 0
SELECT region FROM orders GROUP BY -1
SELECT region FROM orders GROUP BY 'region'
SELECT region FROM orders GROUP BY 1.0
SELECT region FROM orders GROUP BY true
SELECT region FROM orders GROUP BY NULL
SELECT region FROM orders GROUP BY nowhere
SELECT id + 1 AS a FROM orders GROUP BY a + 1
SELECT id AS a, region AS a FROM orders GROUP BY a
SELECT 1 + count(*) + sum(id) FROM orders GROUP BY 1
SELECT 1 FROM orders GROUP BY max(id)

-- ORDER BY and DISTINCT
SELECT id AS a FROM orders ORDER BY a DESC, 1, price + 1 NULLS FIRST
SELECT DISTINCT id + 1 AS a, price, 'x' AS c FROM orders ORDER BY id + 1, orders.price
SELECT region FROM orders GROUP BY region ORDER BY count(*)
SELECT 1 FROM orders ORDER BY count(*)
SELECT region AS id FROM orders GROUP BY region ORDER BY id
SELECT id FROM orders ORDER BY count(*)
SELECT region FROM orders GROUP BY region ORDER BY price
SELECT DISTINCT region FROM orders ORDER BY 1, price + 1
SELECT id FROM orders ORDER BY 2
SELECT id FROM orders ORDER BY 'id'
SELECT id FROM orders ORDER BY nowhere
SELECT id AS a, region AS a FROM orders ORDER BY a

-- Subqueries and WITH
SELECT * FROM (SELECT price, 'x' AS a, NULL AS b FROM orders ORDER BY 1) s (p)
SELECT b FROM (SELECT 1 AS a, 2 AS a, 3 AS b) s
SELECT * FROM (SELECT DISTINCT id AS a, status FROM orders) s
SELECT a FROM (SELECT 1 AS a, 2 AS a) s
SELECT a + 1 FROM (SELECT '1' AS a) s
SELECT region FROM (SELECT id FROM orders) s
SELECT orders.id FROM (SELECT id FROM orders) s
SELECT * FROM (SELECT 1) s (a, b)
WITH a AS (SELECT id, price FROM orders), b (x) AS MATERIALIZED (TABLE a) SELECT b.* FROM b
WITH orders AS (SELECT id + 1 AS next FROM orders) SELECT * FROM orders
WITH orders AS (SELECT 1) SELECT id FROM public.orders
WITH a AS (SELECT 1 AS x) SELECT * FROM (WITH a AS (SELECT x + 1.5 AS y FROM a) SELECT * FROM a) s
WITH a (x, y) AS (SELECT 1, 2) SELECT * FROM a AS b (z)
WITH a AS (SELECT nowhere) SELECT 1
WITH a AS (SELECT 1), a AS (SELECT 2) SELECT 1
WITH a (x, y) AS (SELECT 1) SELECT 1
WITH a AS (TABLE b), b AS (SELECT 1) TABLE a
WITH a AS (TABLE a) TABLE a
WITH a AS (SELECT 1 AS x) SELECT a.x FROM a b
WITH a AS (TABLE orders) SELECT region FROM a GROUP BY id

-- json has no equality and no order; jsonb has both
SELECT count(*) FROM notes GROUP BY raw
SELECT id, raw -> 'a' FROM notes GROUP BY 1, 2
SELECT raw AS r FROM notes GROUP BY r
SELECT id, raw FROM notes GROUP BY id
SELECT DISTINCT * FROM notes
SELECT DISTINCT id, to_json(id) FROM notes
SELECT id FROM notes ORDER BY raw
SELECT raw FROM notes ORDER BY 1 DESC
SELECT count(DISTINCT raw) FROM notes
SELECT raw = raw FROM notes
SELECT DISTINCT body, count(raw) FROM notes GROUP BY body ORDER BY body
SELECT '{"a":}'::jsonb
SELECT body @> '[' FROM notes
SELECT json_build_object(), jsonb_build_array(), jsonb_build_object('a', NULL, 1, raw) FROM notes
SELECT jsonb_extract_path(body) FROM notes
SELECT body['a'][id][NULL], (raw::jsonb)[0] FROM notes
SELECT body[1.5] FROM notes
SELECT body['a'][id::bigint] FROM notes
SELECT body[0][1:2] FROM notes
SELECT body[1:] FROM notes
SELECT raw['a'] FROM notes
SELECT DISTINCT ARRAY[raw] FROM notes

-- Expressions that fold to a constant
SELECT false AND paid FROM orders GROUP BY 1
SELECT id + NULL AS a FROM orders GROUP BY id + NULL
SELECT sum(price + NULL) + NULL FROM orders
SELECT customer + 1 + NULL FROM orders GROUP BY customer + 1

-- Arrays
SELECT ARRAY[price], ARRAY[price, rate] AS a, ARRAY[[status]] AS b, ARRAY[NULL] AS c, ARRAY['1', id] AS d FROM orders
SELECT ARRAY[]::int[3][], ARRAY[[]]::char(2) ARRAY AS a, ARRAY[due, id]::text[] AS b, '{1}'::int8[] AS c, ARRAY[id]::text AS d FROM orders
SELECT (ARRAY[price])[1], (ARRAY[code])[:1] AS a, ('{}'::int[])['1'], (string_to_array(region, ''))[1] FROM orders
SELECT ARRAY[]
SELECT ARRAY[id, region] FROM orders
SELECT ARRAY[ARRAY[id], id] FROM orders
SELECT ARRAY[ARRAY[id], ARRAY[region]] FROM orders
SELECT ARRAY[1, 'x']
SELECT '{1'::int[]
SELECT ARRAY[due]::text[]::uuid[]::int[] FROM orders
SELECT id[1] FROM orders
SELECT (ARRAY[id])[region] FROM orders
SELECT id = ANY (id) FROM orders
SELECT id + ANY (ARRAY[id]) FROM orders
SELECT id = ANY (ARRAY[region]) FROM orders
SELECT ARRAY[id] = ANY (ARRAY[[id]]) FROM orders
SELECT ARRAY[id] = ANY ('{}') FROM orders
SELECT id = ANY ('{x}') FROM orders
SELECT ARRAY[id] = ARRAY[points] FROM orders
SELECT ARRAY[status] @> ARRAY['a'] FROM orders
SELECT ARRAY[id] || region FROM orders
SELECT ARRAY[id] || '1' FROM orders
SELECT ARRAY[status] || region AS a, array_append(NULL, id) AS b, array_cat(NULL, NULL) AS c, min(ARRAY[price]) FROM orders GROUP BY id
SELECT cardinality(id) FROM orders
SELECT id = ANY (ARRAY[customer]) FROM orders GROUP BY id <> ANY (ARRAY[customer])

-- Collations
SELECT region COLLATE "C", (status || 'a') COLLATE pg_catalog."POSIX", code::text COLLATE "en-x-icu", 1::text COLLATE "default", 'a' COLLATE "C" AS a FROM orders
SELECT id COLLATE "C" FROM orders
SELECT region COLLATE "klingon" FROM orders
SELECT (region COLLATE "C" || status COLLATE "C") COLLATE "POSIX" < 'a' COLLATE "POSIX" FROM orders
SELECT length(region COLLATE "C")::text < 'a' COLLATE "POSIX" FROM orders
SELECT region FROM orders GROUP BY region COLLATE "C"

-- Grouping sets
SELECT region, status, GROUPING(region, status), GROUPING(status)::text AS g FROM orders GROUP BY ROLLUP (region, status)
SELECT region FROM orders GROUP BY ROLLUP (id)
SELECT region FROM orders GROUP BY GROUPING SETS ((id, paid), id)
SELECT GROUPING(region) FROM orders
SELECT GROUPING(id, region) FROM orders GROUP BY id
SELECT id FROM orders WHERE GROUPING(id) = 0 GROUP BY id
SELECT 1 FROM orders GROUP BY GROUPING(id)
SELECT sum(GROUPING(id)) FROM orders GROUP BY id
SELECT id FROM orders GROUP BY ROLLUP (id) ORDER BY GROUPING(id)
SELECT 1 FROM orders GROUP BY ROLLUP (count(*))
SELECT 1 FROM orders GROUP BY CUBE (id, 2)
SELECT 1 FROM orders GROUP BY CUBE (id, id, id, id, id, id, id, id, id, id, id, id)
SELECT 1 FROM orders GROUP BY CUBE (id, id, id, id, id, id, id, id, id, id, id, id, id)
SELECT GROUPING(id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id) FROM orders GROUP BY ROLLUP (id)
SELECT GROUPING(id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id,id) FROM orders GROUP BY id

-- Aggregates with an order
SELECT sum(id ORDER BY paid), array_agg(status ORDER BY 1), string_agg(DISTINCT status, ',' ORDER BY status) FROM orders
SELECT array_agg(DISTINCT id ORDER BY paid) FROM orders
SELECT array_agg(id ORDER BY count(*)) FROM orders
SELECT array_agg(id ORDER BY region::json) FROM orders
SELECT array_agg(DISTINCT region::json) FROM orders
SELECT array_agg('a')
SELECT abs(id ORDER BY id) FROM orders
SELECT string_agg(id, ',') FROM orders
SELECT mode(id) FROM orders
SELECT mode() WITHIN GROUP (ORDER BY price), percentile_disc(0.5) WITHIN GROUP (ORDER BY code) FROM orders
SELECT mode() WITHIN GROUP (ORDER BY region::json) FROM orders
SELECT sum() WITHIN GROUP (ORDER BY id) FROM orders
SELECT percentile_cont(0.5, score) FROM orders
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY region) FROM orders
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY id, price) FROM orders
SELECT percentile_cont(score) WITHIN GROUP (ORDER BY id) FROM orders
SELECT percentile_cont(max(score)) WITHIN GROUP (ORDER BY id) FROM orders

-- Windows, DISTINCT ON and LIMIT.
SELECT row_number() OVER (), rank() OVER (), dense_rank() OVER (), percent_rank() OVER (), cume_dist() OVER (), ntile(2) OVER () FROM orders
SELECT lag(price) OVER (), lead(code, quantity) OVER (), first_value(status) OVER (), last_value(seen) OVER (), nth_value(wait, '2') OVER () FROM orders
SELECT lag(id, 1, price) OVER () AS a, lag(status, 1, region) OVER () AS b, lag('a', 1, 'b') OVER () AS c, lag(due, 1, placed) OVER () AS d, lag(NULL, 1, id) OVER () AS e FROM orders
SELECT sum(id) OVER (), avg(weight) OVER (), min(status) OVER (), count('a') OVER (), array_agg(price) OVER () FROM orders
SELECT lag('a') OVER () FROM orders
SELECT lag() OVER () FROM orders
SELECT lag(id, points) OVER () FROM orders
SELECT lag(id, 1, region) OVER () FROM orders
SELECT lag(id, 1, 'x') OVER () FROM orders
SELECT ntile(1.5) OVER () FROM orders
SELECT row_number(id) OVER () FROM orders
SELECT row_number() FROM orders
SELECT abs(id) OVER () FROM orders
SELECT nothing(id) OVER () FROM orders
SELECT count() OVER () FROM orders
SELECT count(DISTINCT id) OVER () FROM orders
SELECT array_agg(id ORDER BY id) OVER () FROM orders
SELECT rank() FILTER (WHERE paid) OVER () FROM orders
SELECT mode() WITHIN GROUP (ORDER BY id) OVER () FROM orders
SELECT id FROM orders WHERE rank() OVER () = 1
SELECT 1 FROM orders GROUP BY id HAVING rank() OVER () = 1
SELECT 1 FROM orders GROUP BY rank() OVER ()
SELECT 1 + rank() OVER () FROM orders GROUP BY 1
SELECT count(*) FILTER (WHERE rank() OVER () = 1) FROM orders
SELECT sum(rank() OVER ()) FROM orders
SELECT sum(rank() OVER ()) OVER () FROM orders
SELECT rank() OVER (ORDER BY rank() OVER ()) FROM orders
SELECT rank() OVER (), sum(id) FROM orders
SELECT rank() OVER (ORDER BY id) FROM orders GROUP BY region
SELECT sum(id) OVER () FROM orders GROUP BY region
SELECT rank() OVER (ORDER BY 1, 'a') FROM orders
SELECT id AS n, rank() OVER (ORDER BY n) FROM orders
SELECT rank() OVER (PARTITION BY region::json) FROM orders
SELECT rank() OVER (ORDER BY region::json) FROM orders
SELECT rank() OVER w FROM orders
SELECT rank() OVER (w) FROM orders
SELECT 1 FROM orders WINDOW w AS (), w AS ()
SELECT 1 FROM orders WINDOW w AS (ORDER BY nothing)
SELECT 1 FROM orders WINDOW a AS (b), b AS ()
SELECT rank() OVER (w PARTITION BY id) FROM orders WINDOW w AS ()
SELECT rank() OVER (w ORDER BY id) FROM orders WINDOW w AS (ORDER BY paid)
SELECT rank() OVER (w) FROM orders WINDOW w AS (ROWS 1 PRECEDING)
SELECT count(*) OVER (GROUPS 1 PRECEDING) FROM orders
SELECT count(*) OVER (ORDER BY id, paid RANGE 1 PRECEDING) FROM orders
SELECT count(*) OVER (ORDER BY status RANGE 1 PRECEDING) FROM orders
SELECT count(*) OVER (ORDER BY id RANGE 1.5 PRECEDING) FROM orders
SELECT count(*) OVER (ORDER BY due RANGE 1 PRECEDING) FROM orders
SELECT count(*) OVER (ORDER BY due RANGE 'soon' PRECEDING) FROM orders
SELECT count(*) OVER (ROWS id PRECEDING) FROM orders
SELECT count(*) OVER (ROWS true PRECEDING) FROM orders
SELECT count(*) OVER (ROWS count(*) PRECEDING) FROM orders
SELECT id FROM orders LIMIT id
SELECT id FROM orders LIMIT 2.5 OFFSET '1'
SELECT id FROM orders LIMIT 'many'
SELECT id FROM orders OFFSET true
SELECT id FROM orders LIMIT count(*)
SELECT id FROM orders LIMIT rank() OVER ()
SELECT id FROM orders ORDER BY id FETCH FIRST NULL ROWS WITH TIES
SELECT DISTINCT ON (paid) id FROM orders ORDER BY id, paid
SELECT DISTINCT ON (paid, region) id FROM orders ORDER BY paid, id
SELECT DISTINCT ON (paid, region) id FROM orders ORDER BY region
SELECT DISTINCT ON (2) id FROM orders
SELECT DISTINCT ON (paid) count(*) FROM orders
SELECT DISTINCT ON (region::json) id FROM orders

-- Subqueries in expressions, and LATERAL
SELECT EXISTS (SELECT), (SELECT price FROM orders), ARRAY(SELECT item FROM stock), 1 IN (SELECT 1)
SELECT (SELECT 'a'), (SELECT 1 AS one)::text, (SELECT * FROM (SELECT units FROM stock) AS s)
SELECT (SELECT 1)::text, (SELECT count(*) FROM stock), ARRAY(SELECT code FROM orders ORDER BY id)
SELECT (SELECT v.* FROM stock) FROM (SELECT page FROM visits) AS v
SELECT (SELECT 1, 2)
SELECT (SELECT)
SELECT ARRAY(SELECT id, price FROM orders ORDER BY due)
SELECT 1 IN (SELECT 1, 2)
SELECT (1, 2) NOT IN (SELECT 1)
SELECT id IN (SELECT page FROM visits) FROM orders
SELECT id <> ALL (SELECT page FROM visits) FROM orders
SELECT 'x' IN (SELECT id FROM orders)
SELECT (1, 'x') IN (SELECT id, customer FROM orders)
SELECT 1 IN (SELECT 'a')
SELECT 1 + ANY (SELECT 1)
SELECT ('a', 'b') ~~ ANY (SELECT page, page FROM visits)
SELECT raw IN (SELECT raw FROM notes) FROM notes
SELECT 1 FROM orders WHERE (SELECT 1)
SELECT (SELECT nope FROM stock) FROM orders
SELECT (SELECT o.nope FROM stock) FROM orders o
SELECT (SELECT o.id FROM stock o) FROM orders o
SELECT (SELECT orders.id FROM stock) FROM orders o
SELECT (SELECT x.id FROM stock) FROM orders
SELECT (SELECT id FROM stock) FROM orders, notes
SELECT (SELECT id FROM notes), (SELECT (SELECT price FROM visits) FROM stock) FROM orders
SELECT (SELECT price) FROM orders GROUP BY region
SELECT (SELECT price) FROM orders GROUP BY id
SELECT (SELECT id + 1) FROM orders GROUP BY id + 1
SELECT price IN (SELECT 1) FROM orders GROUP BY region
SELECT (SELECT price) FROM orders GROUP BY (SELECT price)
SELECT (SELECT max(price)) FROM orders
SELECT id, (SELECT max(price) FROM stock) FROM orders
SELECT id, (SELECT max(price + units) FROM stock) FROM orders
SELECT 1 FROM orders WHERE EXISTS (SELECT FROM stock WHERE units = max(id))
SELECT sum((SELECT max(price))) FROM orders
SELECT (SELECT grouping(region)) FROM orders GROUP BY ROLLUP (region)
SELECT 1 FROM orders, (SELECT price) AS s
SELECT 1 FROM orders, (SELECT orders.price) AS s
SELECT s.* FROM orders, LATERAL (SELECT price, status) AS s
SELECT s.* FROM LATERAL (SELECT price) AS s, orders
SELECT 1 FROM orders, LATERAL (SELECT max(price)) AS s
SELECT 1 FROM orders RIGHT JOIN LATERAL (SELECT price) AS s ON true
SELECT 1 FROM orders o FULL JOIN LATERAL (SELECT o.price) AS s ON true
SELECT 1 FROM orders, notes JOIN LATERAL (SELECT id) AS s ON true
SELECT 1 FROM orders, stock JOIN visits ON EXISTS (SELECT price)

-- Set operations and VALUES
SELECT id, code, status, price FROM orders UNION SELECT depot, code, item, price FROM stock, orders
SELECT '1' AS a, NULL AS b, 'x' AS c UNION ALL SELECT 2, due, NULL FROM orders
SELECT NULL UNION SELECT NULL UNION SELECT 1
SELECT DISTINCT '1' UNION SELECT 1
SELECT 'x' UNION SELECT 1
SELECT 1 UNION SELECT 'x'
SELECT id FROM orders INTERSECT SELECT region FROM orders
SELECT raw FROM notes UNION ALL SELECT body FROM notes
SELECT raw FROM notes UNION ALL SELECT raw FROM notes
SELECT raw FROM notes EXCEPT SELECT raw FROM notes
SELECT 1, 2 EXCEPT ALL SELECT 3
SELECT 1 UNION SELECT FROM orders
SELECT 1 AS a UNION SELECT 2 AS b ORDER BY b
SELECT 1 AS a UNION SELECT 2 ORDER BY a + 1
SELECT 1 AS a UNION SELECT 2 ORDER BY 2
SELECT id FROM orders UNION SELECT 2 ORDER BY orders.id
SELECT region COLLATE "C" FROM orders UNION SELECT item FROM stock
WITH a AS (SELECT 1 AS x) TABLE a UNION (WITH b AS (TABLE a) TABLE b) LIMIT 1
VALUES (1, 'a', NULL), (2.5, NULL, DATE '2024-01-01')
VALUES ('a'::varchar(3), 'a'::char(2)), ('b'::varchar(3), 'b'::char(3))
VALUES (1), (2, 3)
VALUES (1), (true)
VALUES (1), ('x')
VALUES (count(*))
VALUES (rank() OVER ())
VALUES (id)
VALUES ('1') UNION SELECT 1
SELECT * FROM (VALUES (1, 2)) AS v (a)
SELECT * FROM (VALUES (1)) AS v (a, b)
WITH RECURSIVE a AS (SELECT 1 AS x), b AS (TABLE a) TABLE b
WITH RECURSIVE a AS (SELECT 1), a AS (SELECT 2) TABLE a

-- Functions that return sets
SELECT * FROM generate_series(1, 2), generate_series(1, 2::bigint) g, unnest(ARRAY['a'::char(2)]) WITH ORDINALITY
SELECT * FROM orders, generate_series(due, due, '1 day') a, generate_series(quantity, id) AS b (c)
SELECT e, e.*, k, json_each.* FROM (SELECT raw, body FROM notes) n, jsonb_array_elements(body) e (v), jsonb_object_keys(body) k, json_each(raw)
SELECT unnest(ARRAY[price]), 1 AS one FROM orders
SELECT * FROM generate_series('1', '2')
SELECT * FROM generate_series(1, 'x')
SELECT * FROM unnest(1)
SELECT * FROM notes, jsonb_each(raw)
SELECT * FROM generate_series(1, 2) AS g (a, b)
SELECT * FROM generate_series(1, 2), generate_series(1, 3)
SELECT * FROM generate_series(1, id), orders
SELECT * FROM orders RIGHT JOIN generate_series(1, id) ON true
SELECT * FROM generate_series(1, count(*))
SELECT 1 WHERE generate_series(1, 2) = 1
SELECT 1 HAVING generate_series(1, 2) = 1
SELECT sum(generate_series(1, 2))
SELECT coalesce(generate_series(1, 2), 0)
SELECT CASE WHEN true THEN generate_series(1, 2) END
VALUES (generate_series(1, 2))
SELECT unnest(ARRAY[id]) FROM orders GROUP BY region

-- The clock
SELECT now(), current_timestamp, current_date, localtime, localtimestamp, transaction_timestamp(), statement_timestamp()
SELECT current_timestamp(0), localtime(3), localtimestamp(2)::text, current_date - 1 AS yesterday
SELECT age(due) AS a, age(placed) AS b, age(seen) AS c FROM orders
SELECT age(region) FROM orders
SELECT now(1)
