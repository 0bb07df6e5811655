-- Logic, bits, variance, percentiles and mode.
SELECT customer, bool_and(paid), bool_or(paid), every(quantity > -3), bool_or(DISTINCT price > 50) FILTER (WHERE paid) AS d, bool_and(status <> 'new') AS e FROM orders GROUP BY customer;
SELECT customer, bit_and(quantity), bit_or(points), bit_xor(id), bit_xor(DISTINCT quantity) AS d, bit_and(points) FILTER (WHERE paid) AS e FROM orders GROUP BY customer;
SELECT bo, bit_and(i2), bit_or(i4), bit_xor(i8) FROM all_types GROUP BY bo;
SELECT page, bit_xor(visitor), var_samp(spent), stddev_pop(visitor) FROM visits GROUP BY page;
SELECT customer, var_pop(quantity), var_samp(points), variance(price), stddev(rate), stddev_pop(id), stddev_samp(points) FROM orders GROUP BY customer;
SELECT depot, item / 4 AS shelf, variance(units), stddev(DISTINCT cost), var_pop(cost), stddev_pop(units) FILTER (WHERE cost > 0) FROM stock GROUP BY 1, 2;
SELECT variance(i8), stddev(n60), var_pop(nv), stddev_pop(i4) FROM all_types;
-- inexact
SELECT customer, var_pop(score), var_samp(weight), stddev(weight), stddev_pop(DISTINCT score), variance(weight) FILTER (WHERE paid) FROM orders GROUP BY customer;
-- inexact
SELECT region, corr(weight, quantity), covar_pop(score, id), covar_samp(weight, customer), covar_pop(DISTINCT customer, quantity) AS d FROM orders GROUP BY region;
SELECT region, percentile_cont(0.5) WITHIN GROUP (ORDER BY price) AS a, percentile_cont(0.9) WITHIN GROUP (ORDER BY price) AS b, percentile_cont(0.25) WITHIN GROUP (ORDER BY price DESC) AS c, percentile_cont(0.3) WITHIN GROUP (ORDER BY wait) AS d, percentile_cont(1) WITHIN GROUP (ORDER BY id) AS e FROM orders GROUP BY region;
SELECT customer, percentile_disc(0.5) WITHIN GROUP (ORDER BY note) AS a, percentile_disc(0) WITHIN GROUP (ORDER BY due DESC) AS b, percentile_disc(0.75) WITHIN GROUP (ORDER BY status) AS c, percentile_disc(1) WITHIN GROUP (ORDER BY price) FILTER (WHERE paid) AS d, percentile_disc(NULL::float8) WITHIN GROUP (ORDER BY id) AS e FROM orders GROUP BY customer;
SELECT paid, percentile_cont('{0.99,0.1,NULL,0.5}'::float8[]) WITHIN GROUP (ORDER BY score) AS a, percentile_disc('{{0,0.5},{0.5,1}}'::float8[]) WITHIN GROUP (ORDER BY seen) AS b, percentile_cont('{0.2,0.7}'::float8[]) WITHIN GROUP (ORDER BY wait DESC) AS c, percentile_disc('{}'::float8[]) WITHIN GROUP (ORDER BY id) AS d FROM orders GROUP BY paid;
SELECT customer, percentile_disc(customer / 8.0) WITHIN GROUP (ORDER BY id) FROM orders GROUP BY customer;
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY f4) AS a, percentile_disc(0.4) WITHIN GROUP (ORDER BY uu) AS b, mode() WITHIN GROUP (ORDER BY bi) AS c, mode() WITHIN GROUP (ORDER BY f8 DESC) AS d FROM all_types;
SELECT page, percentile_cont(0.5) WITHIN GROUP (ORDER BY spent), percentile_disc(0.5) WITHIN GROUP (ORDER BY visitor), mode() WITHIN GROUP (ORDER BY visitor) FROM visits GROUP BY page;
SELECT customer, mode() WITHIN GROUP (ORDER BY note) AS a, mode() WITHIN GROUP (ORDER BY status DESC) AS b, mode() WITHIN GROUP (ORDER BY price) FILTER (WHERE paid) AS c, count(DISTINCT note) FROM orders GROUP BY customer;
SELECT mode() WITHIN GROUP (ORDER BY n), percentile_cont(0.5) WITHIN GROUP (ORDER BY n) FROM (SELECT count(*) AS n FROM orders GROUP BY customer, paid) AS s;
SELECT bool_and(paid), bit_or(id), variance(price), mode() WITHIN GROUP (ORDER BY id), percentile_cont(0.5) WITHIN GROUP (ORDER BY id) FROM orders WHERE customer > 100;
