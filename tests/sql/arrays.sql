-- Arrays as columns, as keys and in expressions.
SELECT * FROM posts;
SELECT tags, count(*) FROM posts GROUP BY tags;
SELECT DISTINCT votes, prices FROM posts;
SELECT author, min(tags) AS a, max(tags) AS b, min(votes) AS c, max(prices) AS d, count(DISTINCT votes) FROM posts GROUP BY author;
SELECT ARRAY[author, title], count(*) FROM posts GROUP BY 1;
SELECT id, ARRAY[customer, quantity, points] AS a, ARRAY[price, NULL] AS b, ARRAY[status, 'x'] AS c, ARRAY[due, placed] AS d FROM orders;
SELECT id, ARRAY[[id, 1], [NULL, rank]] AS a, ARRAY[votes, votes] AS b, ARRAY[rank, '7']::numeric(4,1)[] AS c, ARRAY[[title], ['x']]::varchar(1)[] AS d, ARRAY[]::date[] AS e FROM posts;
SELECT id, tags[1], votes[rank], prices[rank + 0.6], votes[1][1] AS a, (ARRAY[votes, votes])[2][rank] AS b, ('[-1:1]={a,b,c}'::text[])[rank] AS c FROM posts;
SELECT id, tags[2:], votes[:rank], prices[rank:2], votes[:] AS a, votes[1:2][1:2] AS b, (ARRAY[votes, votes, votes])[2][rank:] AS c, (ARRAY[votes, votes])[rank:] AS d FROM posts;
SELECT id, votes::text AS a, votes::text[] AS b, prices::int[] AS c, prices::float8[] AS d, tags::char(2)[] AS e, tags::text::text[] AS f, prices::numeric(5,1)[] AS g FROM posts;
SELECT id, rank = ANY (votes) AS a, rank <> ALL (votes) AS b, rank < ANY (prices) AS c, 1.5 >= ALL (votes) AS d, title LIKE ANY (tags) AS e, title NOT ILIKE ALL (ARRAY['a%', 'Z_']) AS f, 'a' = SOME (tags) AS g FROM posts;
SELECT id FROM posts WHERE rank = ANY ('{1,3}') OR title = ALL ('{}') AND id > ALL ('{{10},{150}}');
SELECT id, tags || title AS a, rank || votes AS b, votes || prices AS c, votes || '{9}' AS d, NULL || tags AS e, ARRAY[votes] || votes AS f, votes || 1.5 AS g FROM posts;
SELECT id, tags @> ARRAY['a'] AS a, votes <@ '{1,2,3}' AS b, prices && '{1.5}' AS c, votes < '{1,2}' AS d, votes IN ('{1}', '{}') AS e, nullif(tags, '{}') AS f, greatest(votes, prices) AS g, coalesce(votes, '{0}') AS h, tags IS DISTINCT FROM '{NULL}' AS i FROM posts;
SELECT id, cardinality(tags), array_length(votes, 1), array_position(tags, title), array_positions(votes, rank), array_remove(tags, NULL), array_replace(votes, NULL, 0), array_to_string(prices, '/', '?'), string_to_array(title, ' '), array_fill(rank, ARRAY[2, 1], ARRAY[0, rank]) FROM posts WHERE rank IS NOT NULL;
SELECT tags[1], sum(votes[1]), max(cardinality(tags)) FROM posts GROUP BY tags[1] HAVING count(*) <> ALL ('{2,3}');
SELECT id, ARRAY[bo] AS a, ARRAY[f4, f4] AS b, ARRAY[ch] AS c, ARRAY[tz] AS d, ARRAY[iv] AS e, ARRAY[bi, NULL] AS f, ARRAY[tx, vc] AS g, ARRAY[nv]::text AS h FROM all_types;
SELECT id, jb['a'], jb['tags'][0] AS a, jb[-2][i2] AS b, jb[vc] AS c, jb['0'] AS d, a_jb[4]::text AS e, array_remove(a_jb, '1') AS f FROM all_types;
