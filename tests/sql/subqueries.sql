-- Subqueries in expressions. EXISTS:
SELECT id FROM orders o WHERE EXISTS (SELECT FROM visits v WHERE v.visitor = o.customer);
SELECT id FROM orders o WHERE NOT EXISTS (SELECT 1 / 0 FROM visits WHERE visitor = customer AND spent > 0);
SELECT * FROM visits v WHERE EXISTS (SELECT * FROM stock WHERE units = visitor AND cost <> spent) AND page <> '/';
SELECT page, EXISTS (SELECT FROM stock WHERE units > 7), NOT EXISTS (SELECT FROM stock WHERE units > visitor + 5) AS none FROM visits;
SELECT id FROM orders WHERE paid OR EXISTS (SELECT FROM visits WHERE visitor = customer OR spent = price);
SELECT id, EXISTS (SELECT count(*) FROM visits WHERE visitor = customer HAVING count(*) < 2) FROM orders;
-- IN, NOT IN, ANY and ALL, with NULLs on both sides.
SELECT id FROM orders WHERE customer IN (SELECT visitor FROM visits);
SELECT id FROM orders WHERE customer NOT IN (SELECT visitor FROM visits WHERE spent > 0 AND page = '/');
SELECT item, depot FROM stock WHERE units NOT IN (SELECT id FROM orders);
SELECT id FROM orders WHERE quantity NOT IN (SELECT rank FROM posts WHERE title = note);
SELECT id, customer IN (SELECT visitor FROM visits WHERE spent = price) AS found, 2 IN (SELECT rank FROM posts) AS two, NULL IN (SELECT rank FROM posts WHERE false) AS never FROM orders;
SELECT id, quantity > ALL (SELECT rank FROM posts WHERE title = note) AS above, quantity <= ANY (SELECT visitor * 2 FROM visits) AS below, customer = ALL (SELECT visitor FROM visits WHERE spent = price) AS same FROM orders;
SELECT id FROM orders WHERE price >= ALL (SELECT cost FROM stock WHERE units = quantity) AND note LIKE ANY (SELECT depot || '%' FROM stock);
SELECT id, (customer, price) IN (SELECT visitor, spent FROM visits) AS found, (customer, quantity) < ANY (SELECT visitor, 3 FROM visits) AS less FROM orders;
SELECT * FROM visits WHERE (visitor, spent) NOT IN (SELECT units, cost FROM stock);
SELECT id, quantity IN (SELECT count(*) FROM visits WHERE visitor = customer) AS found FROM orders;
SELECT id FROM orders WHERE customer IN (SELECT units FROM stock GROUP BY units HAVING sum(cost) > 100);
SELECT id, (SELECT max(rank) FROM posts WHERE title = note) IN (SELECT visitor FROM visits WHERE visitor < customer) AS found FROM orders;
-- Scalar subqueries, and aggregates over no rows.
SELECT id, (SELECT title FROM posts p WHERE p.id = o.id), (SELECT coalesce(rank, 9) + quantity FROM posts p WHERE p.id = o.id) AS sum, (SELECT o.id + 1 WHERE paid) AS next FROM orders o;
SELECT id FROM orders WHERE price > (SELECT avg(cost) FROM stock);
SELECT id FROM orders o WHERE quantity < (SELECT 0.8 * avg(quantity) FROM orders WHERE customer = o.customer);
SELECT id, (SELECT count(*) FROM visits WHERE visitor = customer), (SELECT coalesce(sum(spent), -1) + count(spent) FROM visits WHERE visitor = customer AND page = '/') AS spent FROM orders;
SELECT id FROM orders WHERE (SELECT count(*) FROM visits WHERE visitor = customer) = 0;
SELECT id, (SELECT count(*) FROM visits WHERE visitor = customer HAVING count(*) <> 1) AS n, (SELECT count(*) FROM visits WHERE paid) AS m FROM orders;
SELECT id, (SELECT count(*) FROM visits WHERE visitor = customer GROUP BY visitor) AS n FROM orders;
SELECT *, (SELECT count(*) FROM stock WHERE units < visitor OR visitor IS NULL) AS n, (SELECT sum(units * visitor) FROM stock) AS m FROM visits;
SELECT id, (SELECT cost FROM stock WHERE units = quantity ORDER BY cost DESC LIMIT 1) AS top, (SELECT cost FROM stock WHERE units > quantity ORDER BY cost OFFSET 1 LIMIT 1) AS second FROM orders;
SELECT id, (SELECT DISTINCT visitor FROM visits WHERE visitor = customer) FROM orders;
SELECT id, ARRAY(SELECT cost FROM stock WHERE units = quantity ORDER BY item DESC, depot), ARRAY(SELECT DISTINCT visitor FROM visits WHERE visitor < customer ORDER BY visitor DESC) AS ids FROM orders;
-- Branches that a row does not reach.
SELECT id, CASE WHEN (SELECT count(*) FROM stock WHERE units = quantity) < 2 THEN (SELECT cost FROM stock WHERE units = quantity) END AS cost FROM orders;
SELECT id, coalesce(id, (SELECT units FROM stock)) AS same, id > 0 OR (SELECT units > 0 FROM stock) AS yes FROM orders;
SELECT id, CASE WHEN quantity <> 0 THEN (SELECT sum(units / quantity) FROM stock) END AS n, CASE quantity WHEN 0 THEN NULL ELSE 6 / quantity IN (SELECT visitor FROM visits) END AS found FROM orders;
SELECT id FROM (SELECT id, (SELECT units FROM stock) FROM orders) AS s;
SELECT id, CASE WHEN paid THEN CASE (SELECT DISTINCT visitor FROM visits WHERE visitor = customer) WHEN 1 THEN 10 WHEN 2 THEN 20 END END AS tens, (SELECT DISTINCT visitor FROM visits WHERE visitor = customer) FROM orders;
-- Grouping and windows in the outer query.
SELECT customer, sum(price) FROM orders GROUP BY customer HAVING sum(price) > (SELECT sum(cost) * 0.05 FROM stock);
SELECT customer, (SELECT count(*) FROM visits WHERE visitor = customer OR customer IS NULL) FROM orders GROUP BY ROLLUP (customer);
SELECT region FROM orders o GROUP BY region HAVING EXISTS (SELECT FROM stock WHERE units = max(o.quantity) - 4);
SELECT region, sum((SELECT count(*) FROM visits WHERE visitor = customer)), count(*) FILTER (WHERE quantity IN (SELECT rank FROM posts)) FROM orders GROUP BY region;
SELECT (SELECT max(spent) FROM visits WHERE visitor = customer) AS most, count(*) FROM orders GROUP BY (SELECT max(spent) FROM visits WHERE visitor = customer);
SELECT id, rank() OVER (ORDER BY (SELECT count(*) FROM visits WHERE visitor = customer)) IN (SELECT units FROM stock) AS found FROM orders;
SELECT id FROM orders ORDER BY (SELECT min(cost) FROM stock WHERE units = quantity), id LIMIT 5;
-- Nesting, and joins on either level.
SELECT id FROM orders WHERE EXISTS (SELECT FROM visits WHERE visitor = customer AND NOT EXISTS (SELECT FROM stock WHERE units = quantity AND cost = spent));
SELECT * FROM visits WHERE visitor IN (SELECT rank FROM posts WHERE id > (SELECT 10 * count(*) FROM stock WHERE units = rank AND cost > spent));
SELECT page, (SELECT sum(n) FROM (SELECT count(*) AS n FROM stock WHERE units = visitor) AS s) FROM visits;
SELECT page, (WITH near AS (SELECT units FROM stock WHERE units <= visitor) SELECT count(*) FROM near WHERE units = (SELECT max(units) FROM near)) FROM visits;
SELECT page, (SELECT min(price) FROM orders, stock WHERE quantity = units AND customer = visitor AND cost = spent) FROM visits;
SELECT page, (SELECT count(p.id) FROM stock LEFT JOIN posts p ON p.rank = units AND p.rank <> visitor) FROM visits;
SELECT page, (SELECT count(*) FROM (SELECT id FROM orders WHERE customer = visitor) AS o FULL JOIN (SELECT id FROM posts WHERE rank = 1) AS p USING (id)) FROM visits;
SELECT page, (SELECT count(*) FROM (SELECT FROM stock WHERE units > visitor GROUP BY GROUPING SETS (depot, units)) AS s) FROM visits;
SELECT o.id, item FROM orders o JOIN stock s ON units = quantity AND cost = (SELECT max(cost) FROM stock WHERE units = o.quantity AND depot = s.depot);
SELECT o.id, item FROM orders o LEFT JOIN stock s ON units = quantity AND cost = (SELECT max(cost) FROM stock WHERE units = o.quantity);
SELECT page, item FROM visits LEFT JOIN stock ON units = visitor AND item IN (SELECT id FROM orders);
SELECT page, ARRAY(SELECT rank FROM posts WHERE rank < visitor UNION SELECT unnest(ARRAY[visitor, 7]) EXCEPT VALUES (visitor - 1) ORDER BY 1) FROM visits;
-- Outer values that are equal but spelt differently, or that have no equality.
SELECT id, (SELECT max(n::text || page) FROM visits) FROM (SELECT id, CASE WHEN paid THEN 1.0 ELSE 1.00 END AS n FROM orders) AS o;
SELECT id, (SELECT max(js::text || jb::text || page) FROM visits) FROM all_types;
SELECT id, (SELECT count(*) FROM posts WHERE author < p.author) FROM posts p;
