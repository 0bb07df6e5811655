-- Fields, zones and templates of dates and times, and templates of numbers.
SELECT id, extract(epoch FROM placed) AS a, extract(dow FROM due) AS b, date_part('hour', seen) AS c, extract('minute' FROM wait) AS d FROM orders;
SELECT extract(year FROM ts), extract(week FROM da) AS week, count(*) FROM all_types GROUP BY 1, 2;
SELECT date_bin('15 minutes', seen, '2000-01-01'), count(*), sum(price) FROM orders GROUP BY 1;
SELECT id, seen AT TIME ZONE 'America/New_York', placed AT TIME ZONE 'PST' AS b, seen AT TIME ZONE wait AS c FROM orders;
SELECT id, seen AT TIME ZONE CASE WHEN paid THEN 'Asia/Tokyo' ELSE 'Europe/Paris' END AS local FROM orders;
SELECT id, age(placed, due), justify_interval(wait * 40) AS b, isfinite(due) AS c FROM orders;
SELECT id, make_date(2024, customer, 28), placed + make_interval(days => customer, mins => quantity) AS b, make_interval(1, 2) AS c, make_time(customer, sec => 1.5, min => 2) AS d FROM orders;
SELECT id, (placed, wait) OVERLAPS (TIMESTAMP '2024-01-01', TIMESTAMP '2024-02-29 13:00') FROM orders;
SELECT to_char(seen, 'YYYY-MM-DD'), to_char(sum(price), 'FM9,999,990.00') AS total FROM orders GROUP BY 1;
SELECT id, to_char(da, 'FMDay, DDth Mon YYYY BC') AS a, to_char(tm, 'HH12:MI am') AS b, to_char(i2, 'S99999') AS c FROM all_types;
SELECT id, to_date(to_char(due, 'YYYYMMDD'), 'YYYYMMDD') AS a, to_timestamp(placed::text, 'YYYY-MM-DD HH24:MI:SS.US') AS b, to_timestamp(score) AS c, to_number(price::text, 'S9999.99') AS d FROM orders;
