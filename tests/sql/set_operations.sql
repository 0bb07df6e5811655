-- UNION, INTERSECT, EXCEPT and VALUES.
SELECT customer FROM orders UNION ALL SELECT visitor FROM visits;
SELECT customer, region FROM orders UNION SELECT visitor, page FROM visits UNION SELECT rank, title FROM posts;
SELECT customer FROM orders INTERSECT SELECT units FROM stock;
SELECT customer, paid FROM orders INTERSECT ALL SELECT rank, id % 2 = 0 FROM posts;
SELECT quantity FROM orders EXCEPT SELECT visitor FROM visits;
SELECT customer FROM orders EXCEPT ALL SELECT visitor FROM visits;
SELECT * FROM visits EXCEPT ALL SELECT DISTINCT * FROM visits;
SELECT id, note FROM orders EXCEPT ALL SELECT id, title FROM posts;
SELECT visitor FROM visits INTERSECT ALL SELECT id FROM posts;
SELECT rank FROM posts UNION ALL SELECT customer FROM orders INTERSECT ALL SELECT units FROM stock EXCEPT ALL (SELECT visitor FROM visits EXCEPT SELECT 2);
SELECT price, status, due, 'a' AS a, NULL AS b, '7' AS c FROM orders UNION ALL SELECT cost, depot, NULL, NULL, units, item FROM stock;
SELECT price, status FROM orders UNION SELECT price, status FROM orders WHERE paid;
SELECT due AS moment, weight FROM orders UNION SELECT seen, score FROM orders;
SELECT tags FROM posts EXCEPT SELECT a_tx FROM all_types;
SELECT id, js FROM all_types UNION ALL SELECT 0, '[1]';
SELECT 1.00 AS x FROM orders EXCEPT ALL SELECT 1.0 FROM visits WHERE visitor = 1;
SELECT customer FROM orders UNION SELECT units FROM stock ORDER BY customer DESC LIMIT 4 OFFSET 1;
(SELECT id FROM orders ORDER BY id LIMIT 3) UNION ALL (SELECT id FROM posts ORDER BY id DESC LIMIT 3) ORDER BY 1 LIMIT 5;
SELECT author FROM posts UNION SELECT note FROM orders ORDER BY 1 LIMIT 9;
SELECT k, count(*) FROM (SELECT customer, price FROM orders UNION ALL SELECT visitor, spent FROM visits) AS u (k, v) WHERE v > 0 GROUP BY k;
SELECT k FROM (SELECT customer, region FROM orders EXCEPT ALL SELECT rank, 'north' FROM posts) AS u (k, v) WHERE k > 1 AND length(v) > 4;
SELECT 10 / k AS q FROM (SELECT rank FROM posts EXCEPT SELECT 0) AS u (k) WHERE k IS NOT NULL;
SELECT count(*) FROM (SELECT FROM orders WHERE customer = 1 UNION SELECT FROM visits WHERE visitor = 3) AS u;
SELECT count(*) FROM (SELECT FROM orders EXCEPT ALL SELECT FROM visits WHERE visitor = 3) AS u;
SELECT id FROM orders o WHERE customer IN (SELECT visitor FROM visits UNION SELECT rank FROM posts WHERE id > o.id);
SELECT id, (SELECT count(*) FROM (SELECT units FROM stock WHERE item < o.quantity EXCEPT ALL SELECT o.customer) AS u) FROM orders o;
VALUES (1, 'a', NULL), (2.5, NULL, NULL), (1, 'a', NULL);
VALUES (3), (1), (NULL), (2) ORDER BY -column1 LIMIT 2;
SELECT o.id, v.label FROM orders o LEFT JOIN (VALUES ('new', 'N'), ('paid', 'P'), ('paid', 'Q')) AS v (status, label) USING (status);
VALUES (1), (1), (9), (NULL) EXCEPT ALL SELECT visitor FROM visits;
VALUES ('orders', (SELECT count(*) FROM orders)), ('none', 0);
SELECT id, v.* FROM orders, LATERAL (VALUES ('price', price), ('rate', rate), ('one', 1)) AS v (name, amount);

-- WITH queries that are read more than once.
WITH t AS (SELECT customer, sum(price) AS total, count(*) AS n, min(note) AS unread FROM orders GROUP BY 1) SELECT a.customer, b.n FROM t a JOIN t b ON a.total < b.total;
WITH t AS (SELECT customer, count(*) AS n FROM orders GROUP BY 1) SELECT * FROM t WHERE n = (SELECT max(n) FROM t);
WITH a AS (SELECT * FROM visits WHERE spent >= 0), b AS (TABLE a UNION ALL TABLE a), c AS (SELECT page, count(*) AS n FROM b GROUP BY 1) SELECT c.page, c.n, b.visitor FROM c FULL JOIN b USING (page) EXCEPT ALL SELECT page, n, 1 FROM c;
WITH a AS MATERIALIZED (SELECT id, quantity FROM orders ORDER BY id LIMIT 20), b AS NOT MATERIALIZED (TABLE a) SELECT id FROM a WHERE quantity > 3 UNION ALL SELECT quantity FROM b;
WITH RECURSIVE a AS (SELECT visitor FROM visits), b AS (SELECT visitor + 1 AS next FROM a) TABLE b INTERSECT ALL TABLE a;
SELECT id, (WITH mine AS (SELECT units FROM stock WHERE item = o.quantity) SELECT count(*) FROM mine a, mine b) FROM orders o;

-- Comparisons with a single value that changes.
SELECT id FROM orders WHERE price > (SELECT avg(price) FROM orders);
SELECT customer FROM orders WHERE (SELECT max(visitor) FROM visits WHERE spent > 0) >= quantity - 2;
SELECT id, due FROM orders WHERE due <> (SELECT seen FROM orders ORDER BY id DESC LIMIT 1);
SELECT id FROM posts WHERE author < (SELECT title FROM posts ORDER BY id LIMIT 1);
WITH t AS (SELECT customer, count(*) AS n FROM orders GROUP BY 1) SELECT customer FROM t WHERE n * 8 > (SELECT sum(n) FROM t);
