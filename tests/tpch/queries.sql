-- The shapes of the 22 TPC-H queries, in their order, over the tables of schema.py.

-- 1. Many aggregates over few groups.
SELECT returned, state, count(*) AS lines, sum(units) AS units, avg(units) AS mean_units,
       sum(amount) AS gross, sum(amount * (1 - rebate)) AS net,
       sum(amount * (1 - rebate) * (1 + tax)) AS billed,
       avg(amount) AS mean_amount, avg(rebate) AS mean_rebate
FROM lines
WHERE shipped <= date '2024-12-31' - interval '60 days'
GROUP BY returned, state
ORDER BY returned, state;

-- 2. The cheapest offers of a region: a correlated minimum over a join.
SELECT s.balance, s.name AS supplier, n.name AS nation, p.id AS part, p.brand, s.remark
FROM parts p, suppliers s, offers f, nations n, regions r
WHERE f.part = p.id AND f.supplier = s.id AND s.nation = n.id AND n.region = r.id
  AND r.name = 'north' AND p.size = 2 AND p.material LIKE '%oak'
  AND f.cost = (SELECT min(f2.cost)
                FROM offers f2, suppliers s2, nations n2, regions r2
                WHERE f2.part = p.id AND f2.supplier = s2.id AND s2.nation = n2.id
                  AND n2.region = r2.id AND r2.name = 'north')
ORDER BY s.balance DESC, n.name, s.name, p.id, s.id
LIMIT 5;

-- 3. The most valuable orders that were still to be shipped on a day.
SELECT l.order_id, sum(l.amount * (1 - l.rebate)) AS net, o.placed, o.urgency
FROM customers c, orders o, lines l
WHERE c.trade = 'retail' AND o.customer = c.id AND l.order_id = o.id
  AND o.placed < date '2024-04-01' AND l.shipped > date '2024-04-01'
GROUP BY l.order_id, o.placed, o.urgency
ORDER BY net DESC, o.placed, l.order_id
LIMIT 4;

-- 4. Orders with a late line: EXISTS.
SELECT urgency, count(*) AS orders
FROM orders o
WHERE placed >= date '2024-01-01' AND placed < date '2024-01-01' + interval '3 months'
  AND EXISTS (SELECT * FROM lines l WHERE l.order_id = o.id AND l.promised < l.arrived)
GROUP BY urgency
ORDER BY urgency;

-- 5. Trade within a nation: a join whose conditions form a cycle.
SELECT n.name, sum(l.amount * (1 - l.rebate)) AS net
FROM customers c, orders o, lines l, suppliers s, nations n, regions r
WHERE o.customer = c.id AND l.order_id = o.id AND l.supplier = s.id AND c.nation = s.nation
  AND s.nation = n.id AND n.region = r.id AND r.name = 'south'
  AND o.placed >= date '2024-01-01' AND o.placed < date '2024-01-01' + interval '1 year'
GROUP BY n.name
ORDER BY net DESC;

-- 6. One sum under ranges.
SELECT sum(amount * rebate) AS forgone
FROM lines
WHERE shipped >= date '2024-01-01' AND shipped < date '2024-01-01' + interval '1 year'
  AND rebate BETWEEN 0.04 - 0.02 AND 0.04 + 0.02 AND units < 20;

-- 7. Trade between two nations, in either direction: an OR over two copies of a table.
SELECT seller, buyer, year, sum(net) AS net
FROM (SELECT ns.name AS seller, nc.name AS buyer, extract(year FROM l.shipped) AS year,
             l.amount * (1 - l.rebate) AS net
      FROM suppliers s, lines l, orders o, customers c, nations ns, nations nc
      WHERE l.supplier = s.id AND l.order_id = o.id AND o.customer = c.id
        AND s.nation = ns.id AND c.nation = nc.id
        AND ((ns.name = 'Avalon' AND nc.name = 'Lyonesse')
             OR (ns.name = 'Lyonesse' AND nc.name = 'Avalon'))
        AND l.shipped BETWEEN date '2023-01-01' AND date '2024-12-31') AS trade
GROUP BY seller, buyer, year
ORDER BY seller, buyer, year;

-- 8. One nation's share of a market: eight tables, the first two not linked to each other.
SELECT year, sum(CASE WHEN seller = 'Avalon' THEN net ELSE 0 END) / sum(net) AS share
FROM (SELECT extract(year FROM o.placed) AS year, l.amount * (1 - l.rebate) AS net,
             ns.name AS seller
      FROM parts p, suppliers s, lines l, orders o, customers c, nations nc, nations ns, regions r
      WHERE l.part = p.id AND l.supplier = s.id AND l.order_id = o.id AND o.customer = c.id
        AND c.nation = nc.id AND nc.region = r.id AND s.nation = ns.id
        AND r.name = 'north' AND p.material = 'oiled oak'
        AND o.placed BETWEEN date '2023-01-01' AND date '2024-12-31') AS market
GROUP BY year
ORDER BY year;

-- 9. Profit on some parts: a join on two columns.
SELECT nation, year, sum(profit) AS profit
FROM (SELECT n.name AS nation, extract(year FROM o.placed) AS year,
             l.amount * (1 - l.rebate) - f.cost * l.units AS profit
      FROM parts p, suppliers s, lines l, offers f, orders o, nations n
      WHERE l.supplier = s.id AND f.supplier = l.supplier AND f.part = l.part AND l.part = p.id
        AND l.order_id = o.id AND s.nation = n.id AND p.name LIKE '%table%') AS sold
GROUP BY nation, year
ORDER BY nation, year DESC;

-- 10. The customers who sent most back.
SELECT c.id, c.name, sum(l.amount * (1 - l.rebate)) AS lost, c.balance, n.name AS nation, c.phone
FROM customers c, orders o, lines l, nations n
WHERE o.customer = c.id AND l.order_id = o.id AND c.nation = n.id AND l.returned = 'Y'
  AND o.placed >= date '2024-01-01' AND o.placed < date '2024-01-01' + interval '3 months'
GROUP BY c.id, c.name, c.balance, c.phone, n.name
ORDER BY lost DESC, c.id
LIMIT 4;

-- 11. Parts that make up much of a nation's stock: a subquery in HAVING.
SELECT f.part, sum(f.cost * f.stock) AS worth
FROM offers f, suppliers s, nations n
WHERE f.supplier = s.id AND s.nation = n.id AND n.name = 'Avalon'
GROUP BY f.part
HAVING sum(f.cost * f.stock) > (SELECT sum(f.cost * f.stock) * 0.08
                                FROM offers f, suppliers s, nations n
                                WHERE f.supplier = s.id AND s.nation = n.id AND n.name = 'Avalon')
ORDER BY worth DESC;

-- 12. Late lines by carrier: sums of CASE.
SELECT l.carrier,
       sum(CASE WHEN o.urgency = 'now' OR o.urgency = 'soon' THEN 1 ELSE 0 END) AS urgent,
       sum(CASE WHEN o.urgency <> 'now' AND o.urgency <> 'soon' THEN 1 ELSE 0 END) AS others
FROM orders o, lines l
WHERE l.order_id = o.id AND l.carrier IN ('barge', 'van')
  AND l.shipped < l.promised AND l.promised < l.arrived
  AND l.arrived >= date '2024-01-01' AND l.arrived < date '2024-01-01' + interval '1 year'
GROUP BY l.carrier
ORDER BY l.carrier;

-- 13. Customers by their number of orders: an outer join under two aggregates.
SELECT orders, count(*) AS customers
FROM (SELECT c.id, count(o.id)
      FROM customers c
      LEFT OUTER JOIN orders o ON o.customer = c.id AND o.remark NOT LIKE '%gift%wrap%'
      GROUP BY c.id) AS counted (customer, orders)
GROUP BY orders
ORDER BY customers DESC, orders DESC;

-- 14. One material's share of a month: a ratio of sums.
SELECT 100.00 * sum(CASE WHEN p.material LIKE 'oiled%' THEN l.amount * (1 - l.rebate) ELSE 0 END)
       / sum(l.amount * (1 - l.rebate)) AS percent
FROM lines l, parts p
WHERE l.part = p.id
  AND l.shipped >= date '2024-02-01' AND l.shipped < date '2024-02-01' + interval '1 month';

-- 15. The best supplier of a quarter: a WITH query that is read twice.
WITH takings (supplier, net) AS (
    SELECT supplier, sum(amount * (1 - rebate))
    FROM lines
    WHERE shipped >= date '2024-01-01' AND shipped < date '2024-01-01' + interval '3 months'
    GROUP BY supplier)
SELECT s.id, s.name, s.remark, t.net
FROM suppliers s, takings t
WHERE t.supplier = s.id AND t.net = (SELECT max(net) FROM takings)
ORDER BY s.id;

-- 16. How many good suppliers offer each kind of part: NOT IN, and a distinct count.
SELECT p.brand, p.material, p.size, count(DISTINCT f.supplier) AS suppliers
FROM offers f, parts p
WHERE f.part = p.id AND p.brand <> 'Acme' AND p.material NOT LIKE 'raw%' AND p.size IN (1, 2, 5)
  AND f.supplier NOT IN (SELECT id FROM suppliers WHERE remark LIKE '%often%late%')
GROUP BY p.brand, p.material, p.size
ORDER BY suppliers DESC, p.brand, p.material, p.size;

-- 17. Unusually small lines: a correlated average.
SELECT sum(l.amount) / 2.0 AS yearly
FROM lines l, parts p
WHERE l.part = p.id AND p.brand = 'Acme' AND p.packing = 'crate'
  AND l.units < (SELECT 0.5 * avg(units) FROM lines WHERE part = p.id);

-- 18. Large orders: IN over groups.
SELECT c.name, c.id AS customer, o.id AS order_id, o.placed, o.total, sum(l.units) AS units
FROM customers c, orders o, lines l
WHERE o.id IN (SELECT order_id FROM lines GROUP BY order_id HAVING sum(units) > 60)
  AND o.customer = c.id AND l.order_id = o.id
GROUP BY c.name, c.id, o.id, o.placed, o.total
ORDER BY o.total DESC, o.placed, o.id
LIMIT 6;

-- 19. An OR whose every branch repeats the join's condition.
SELECT sum(l.amount * (1 - l.rebate)) AS net
FROM lines l, parts p
WHERE (l.part = p.id AND p.brand = 'Acme' AND p.packing IN ('bag', 'crate')
       AND l.units BETWEEN 1 AND 10 AND p.size BETWEEN 1 AND 2 AND l.carrier IN ('van', 'bike'))
   OR (l.part = p.id AND p.brand = 'Bolt' AND p.packing IN ('crate', 'pallet')
       AND l.units BETWEEN 8 AND 20 AND p.size BETWEEN 1 AND 3 AND l.carrier IN ('van', 'bike'))
   OR (l.part = p.id AND p.brand = 'Crux' AND p.packing IN ('pallet', 'bag')
       AND l.units BETWEEN 15 AND 30 AND p.size BETWEEN 1 AND 5 AND l.carrier IN ('van', 'bike'));

-- 20. Suppliers with too much stock: IN within IN, and a sum correlated on two columns.
SELECT s.name, s.remark
FROM suppliers s, nations n
WHERE s.nation = n.id AND n.name = 'Lyonesse'
  AND s.id IN (SELECT f.supplier
               FROM offers f
               WHERE f.part IN (SELECT id FROM parts WHERE name LIKE 'garden%')
                 AND f.stock > (SELECT 0.5 * sum(l.units)
                                FROM lines l
                                WHERE l.part = f.part AND l.supplier = f.supplier
                                  AND l.shipped >= date '2024-01-01'
                                  AND l.shipped < date '2024-01-01' + interval '1 year'))
ORDER BY s.name;

-- 21. The only late supplier of an order: EXISTS and NOT EXISTS, correlated by an inequality too.
SELECT s.name, count(*) AS delays
FROM suppliers s, lines l, orders o, nations n
WHERE l.supplier = s.id AND l.order_id = o.id AND s.nation = n.id
  AND n.name = 'Avalon' AND o.state = 'C' AND l.arrived > l.promised
  AND EXISTS (SELECT * FROM lines other
              WHERE other.order_id = l.order_id AND other.supplier <> l.supplier)
  AND NOT EXISTS (SELECT * FROM lines late
                  WHERE late.order_id = l.order_id AND late.supplier <> l.supplier
                    AND late.arrived > late.promised)
GROUP BY s.name
ORDER BY delays DESC, s.name
LIMIT 3;

-- 22. Rich customers who never ordered: an uncorrelated average, and NOT EXISTS.
SELECT area, count(*) AS customers, sum(balance) AS balance
FROM (SELECT substring(c.phone FROM 1 FOR 2) AS area, c.balance
      FROM customers c
      WHERE substring(c.phone FROM 1 FOR 2) IN ('11', '12', '14')
        AND c.balance > (SELECT avg(balance) FROM customers
                         WHERE balance > 0.00 AND substring(phone FROM 1 FOR 2) IN ('11', '12', '14'))
        AND NOT EXISTS (SELECT * FROM orders o WHERE o.customer = c.id)) AS idle
GROUP BY area
ORDER BY area;
