-- Functions of text, patterns and numbers, and the syntax that the grammar turns into them.
SELECT id, substring(note FROM 2 FOR customer), substring(status FOR 2) AS a, position('b' IN note), overlay(status PLACING note FROM 2 FOR 1) FROM orders;
SELECT id, trim(note), trim(LEADING 'az' FROM note), trim(TRAILING FROM note), trim(BOTH 'n' FROM region) AS a, lpad(note, quantity, 'é-'), left(note, quantity) FROM orders;
SELECT id, concat(note, price, paid, '!'), concat_ws(region, note, NULL, quantity), format('%-6s|%L|%I', note, price, status), num_nulls(note, price, NULL) FROM orders;
SELECT md5(region) AS digest, initcap(status) AS state, count(*) AS n, max(encode(sha256(convert_to(note, 'UTF8')), 'base64')) AS most FROM orders GROUP BY 1, 2;
SELECT id, note ~ '^a.?c$' AS a, region !~* 'TH\M' AS b, 'abc' ~ note AS c, note ^@ 'a' AS d FROM orders WHERE status ~ 'new|paid';
SELECT id, note SIMILAR TO '(a|z)%' AS a, note NOT SIMILAR TO 'a#_c' ESCAPE '#' AS b, substring(region SIMILAR '%#"[aeo]+_#"%' ESCAPE '#') AS c, substring(region FROM '(.)t') AS d FROM orders;
SELECT regexp_replace(region, '(o|or)(.*)', '\2\1', 'g') AS turned, sum(regexp_count(note COLLATE "C.utf8", '\w')) AS letters FROM orders GROUP BY 1;
SELECT id, regexp_match(note, '(a)(b)?')::text AS a, regexp_split_to_array(note, '')::text AS b, regexp_substr(region, '[^aeo]', 1, customer) AS c FROM orders;
SELECT id, price ^ 2 AS a, sqrt(@price) AS b, ln(customer::numeric) AS c, log(2, customer + 0.5) AS d, power(customer, 0.5) AS e, width_bucket(price, 0, 100, 7) AS f FROM orders;
SELECT id, customer & quantity AS a, ~quantity AS b, customer << quantity AS c, gcd(customer, quantity) AS d, |/ customer AS e, sind(customer * 30) + pi() AS f FROM orders;
SELECT id, note ~ ANY (ARRAY['^a.', 'ë$', region]) AS a, note COLLATE "C" ~ '^\w+$' AS b, status !~ ALL ('{w$,^s}') AS c FROM orders;
