-- Dates, times and intervals.
SELECT id, date_trunc('second', placed) AS a, date_trunc('minute', placed) AS b, date_trunc('hour', placed) AS c, date_trunc('day', placed) AS d FROM orders;
SELECT id, date_trunc('week', placed) AS a, date_trunc('month', placed) AS b, date_trunc('quarter', placed) AS c, date_trunc('year', placed) AS d FROM orders;
SELECT id, date_trunc('milliseconds', seen) AS a, date_trunc('DAY', seen) AS b, date_trunc('month', due) AS c FROM orders;
SELECT date_trunc('hour', seen), count(*), sum(price) FROM orders GROUP BY 1;
SELECT placed::date, max(placed) FROM orders GROUP BY placed::date;
SELECT id, placed::time AS a, placed::timestamptz AS b, seen::timestamp AS c, seen::date AS d, due::timestamp AS e, placed::timestamp(0) AS f FROM orders;
SELECT id, due + customer AS a, due - 1 AS b, due - DATE '2024-01-01' AS c, due + wait AS d FROM orders;
SELECT id, placed + wait AS a, seen - wait AS b, placed + INTERVAL '1 month' AS c, placed - TIMESTAMP '2024-01-01' AS d FROM orders;
SELECT id, wait + wait AS a, -wait AS b, wait * 2 AS c, wait > INTERVAL '30 minutes' AS d FROM orders;
SELECT id FROM orders WHERE placed >= '2024-01-01' AND seen < '2024-03-10 08:00+01' AND due BETWEEN '2024-01-01' AND '2024-12-31';
SELECT id, placed < seen AS a, due = placed AS b, due > seen AS c FROM orders;
SELECT region, sum(wait), avg(wait), min(wait), max(wait) FROM orders GROUP BY region;
