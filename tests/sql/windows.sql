-- Window functions. Window frames are tested in frames.sql.
SELECT id, customer, seen, price, lag(price) OVER (PARTITION BY customer ORDER BY seen /*+ , id */) AS before, price - COALESCE(lag(price) OVER (PARTITION BY customer ORDER BY seen /*+ , id */), 0) AS change FROM orders;
SELECT id, lead(note) OVER (PARTITION BY region, paid ORDER BY score DESC NULLS LAST, weight NULLS FIRST /*+ , id */) FROM orders;
SELECT id, lag(quantity, 3) OVER w AS a, lead(quantity, 2, -1) OVER w AS b, lag(status, -2, 'none') OVER w AS c, lead(id, 0) OVER w AS d, lag(id, 1, price) OVER w AS e, lag(id, 1000) OVER w AS f FROM orders WINDOW w AS (ORDER BY price /*+ , id */);
SELECT id, lag(id, quantity) OVER w AS a, lead(note, customer, region) OVER w AS b, lag(id, NULL) OVER w AS c FROM orders WINDOW w AS (PARTITION BY status ORDER BY due /*+ , id */);
SELECT lag(tx) OVER w AS a, lead(n60) OVER w AS b, lag(ch) OVER w AS c, lead(iv) OVER w AS d, lag(bi) OVER w AS e FROM all_types WINDOW w AS (PARTITION BY bo ORDER BY f4 DESC, uu, tz /*+ , id */);
SELECT id, row_number() OVER (PARTITION BY region ORDER BY quantity /*+ , id */) FROM orders;
SELECT item, row_number() OVER (/*+ ORDER BY depot, item */) FROM stock;
SELECT id, rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w FROM orders WINDOW w AS (PARTITION BY paid ORDER BY customer DESC);
SELECT id, rank() OVER (), dense_rank() OVER (PARTITION BY region), cume_dist() OVER (), percent_rank() OVER (PARTITION BY id) FROM orders;
SELECT id, ntile(4) OVER w AS a, ntile(100) OVER w AS b, ntile(NULL) OVER w AS c, ntile(id % 5 + 1) OVER w AS d FROM orders WINDOW w AS (PARTITION BY status ORDER BY rate /*+ , id */);
SELECT id, first_value(note) OVER w, last_value(note) OVER w, nth_value(note, 3) OVER w FROM orders WINDOW w AS (PARTITION BY region ORDER BY price, id);
SELECT id, first_value(price) OVER w, last_value(price) OVER w, nth_value(price, 4) OVER w FROM orders WINDOW w AS (PARTITION BY region ORDER BY price DESC);
SELECT id, nth_value(id, customer) OVER (PARTITION BY paid ORDER BY price, id) AS a, nth_value(id, customer) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS b FROM orders;
SELECT id, count(*) OVER (), sum(price) OVER (PARTITION BY region), avg(quantity) OVER (PARTITION BY region), min(note) OVER (PARTITION BY paid), max(due) OVER (PARTITION BY paid) FROM orders;
SELECT id, count(note) OVER w, sum(price) OVER w, avg(points) OVER w, min(score) OVER w, max(wait) OVER w FROM orders WINDOW w AS (PARTITION BY status ORDER BY customer);
SELECT id, sum(100 / quantity) FILTER (WHERE quantity <> 0) OVER w AS a, count(*) FILTER (WHERE paid) OVER w AS b, max(price) FILTER (WHERE NOT paid) OVER w AS c FROM orders WINDOW w AS (ORDER BY due);
SELECT id, sum(quantity) OVER (a ORDER BY id) AS x, rank() OVER b AS y, count(*) OVER (b ROWS 0 PRECEDING) AS z FROM orders WINDOW a AS (PARTITION BY region), b AS (a ORDER BY price), unused AS (ORDER BY note);
SELECT id, bool_and(paid) OVER w, bit_or(quantity) OVER w, var_pop(price) OVER w, stddev(customer) OVER w, string_agg(note, ',') OVER w, array_agg(quantity) OVER w, jsonb_agg(region) OVER w FROM orders WINDOW w AS (PARTITION BY status ORDER BY due, id);
SELECT id, string_agg(status, '/') OVER (PARTITION BY customer ORDER BY price /*+ , id */ ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) FROM orders;
SELECT region, customer, sum(price) / nullif(sum(sum(price)) OVER (PARTITION BY region), 0) AS share, rank() OVER (ORDER BY count(*)), lag(min(note)) OVER (ORDER BY max(paid::int) /*+ , region, customer */) FROM orders GROUP BY region, customer HAVING count(*) < 6;
SELECT count(*), sum(count(*)) OVER () FROM orders;
SELECT region, paid, rank() OVER (PARTITION BY grouping(region, paid) ORDER BY count(*)) FROM orders GROUP BY ROLLUP (region, paid);
SELECT DISTINCT region, max(price) OVER (PARTITION BY region) FROM orders;
SELECT * FROM (SELECT id, region, price, sum(price) OVER (PARTITION BY region ORDER BY id) FROM orders) AS s WHERE region > 'f' AND price > 1;
SELECT id, sum(step) OVER (PARTITION BY customer ORDER BY id) AS session FROM (SELECT *, CASE WHEN status = lag(status) OVER (PARTITION BY customer ORDER BY id) THEN 0 ELSE 1 END AS step FROM orders) AS s;
SELECT n, count(*) FROM (SELECT dense_rank() OVER (PARTITION BY region ORDER BY price) AS n FROM orders) AS s GROUP BY n;
SELECT row_number() OVER (), count(*) OVER (), lag(1) OVER ();
-- A source without a key, which has duplicate rows.
SELECT *, row_number() OVER w, lag(visitor) OVER w, lead(spent, 2) OVER w, ntile(3) OVER w FROM visits WINDOW w AS (PARTITION BY page ORDER BY spent /*+ , visitor */);
SELECT page, rank() OVER (ORDER BY page), sum(spent) OVER (ORDER BY page), count(*) OVER (PARTITION BY visitor) FROM visits;
SELECT row_number() OVER w, sum(spent) OVER (w ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) FROM visits WINDOW w AS (ORDER BY visitor /*+ , page, spent */);
-- Equal values that are spelt differently.
SELECT v, rank() OVER (ORDER BY v), count(*) OVER (PARTITION BY v) FROM (SELECT round(visitor, length(page)) AS v FROM visits) AS s;
