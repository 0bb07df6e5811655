-- Subqueries in FROM that read the items to their left.
SELECT id, s.* FROM orders, LATERAL (SELECT item, cost * quantity AS worth FROM stock WHERE units = quantity) AS s;
SELECT id, twice, more FROM orders, LATERAL (SELECT quantity * 2 AS twice) AS a, LATERAL (SELECT twice + 1 AS more WHERE paid) AS b;
SELECT id, s.* FROM orders LEFT JOIN LATERAL (SELECT cost, 1 AS one, customer FROM stock WHERE units = quantity ORDER BY cost DESC LIMIT 2) AS s ON true;
SELECT v.*, s.* FROM visits v JOIN LATERAL (SELECT cost FROM stock WHERE units > visitor ORDER BY cost LIMIT 3) AS s ON cost > spent;
SELECT id, s.* FROM orders, LATERAL (SELECT count(*), max(spent) FROM visits WHERE visitor = customer) AS s;
SELECT id, s.* FROM orders LEFT JOIN LATERAL (SELECT count(*) AS n FROM visits WHERE visitor = customer) AS s ON n < quantity;
SELECT id, s.* FROM orders, LATERAL (SELECT page, count(*) FROM visits WHERE visitor < customer GROUP BY page) AS s;
SELECT page, s.* FROM visits, LATERAL (SELECT id, rank() OVER (ORDER BY price) FROM orders WHERE customer = visitor) AS s;
SELECT id, s.* FROM orders, LATERAL (SELECT page, row_number() OVER (ORDER BY page) FROM visits WHERE visitor > customer) AS s;
SELECT id, s.* FROM orders, LATERAL (SELECT DISTINCT ON (page) page, spent FROM visits WHERE visitor = customer ORDER BY page, spent) AS s;
SELECT page, item, s.n FROM visits, stock LEFT JOIN LATERAL (SELECT count(*) AS n FROM orders WHERE customer = visitor AND quantity = units) AS s ON n > 0 WHERE units = visitor;
SELECT id, s.* FROM orders JOIN posts USING (id) CROSS JOIN LATERAL (SELECT orders.id AS again, posts.rank WHERE id IN (SELECT item FROM stock)) AS s;
SELECT id, item, n FROM orders, stock, LATERAL (SELECT count(*) AS n FROM visits WHERE visitor < units) AS s WHERE item = id;
