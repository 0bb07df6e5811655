-- `author` is declared with a Swedish collation, `names` with a German one, and `title` with none.
SELECT rank, min(author), max(author), count(DISTINCT author) FROM posts GROUP BY rank;
SELECT rank, min(title) AS a, min(title COLLATE "en-US-x-icu") AS b, max(title COLLATE "sv-x-icu") AS c, max(author COLLATE "C") AS d, max(author COLLATE "default") AS e FROM posts GROUP BY rank;
SELECT rank, min(names), max(names), min(tags COLLATE "und-x-icu") AS a, max(names[1]) AS b FROM posts GROUP BY rank;
SELECT author, count(*) FROM posts GROUP BY author HAVING author > 'b';
SELECT title COLLATE "de-x-icu", count(*) FROM posts GROUP BY title;
SELECT id, author < title AS a, title >= 'b' AS b, title >= 'b' COLLATE "und-x-icu" AS c, author BETWEEN 'a' AND 'z' AS d, author::char(5) < 'z' AS e, author = title AS f FROM posts;
SELECT id, greatest(author, title), least(title, 'B' COLLATE "en-x-icu"), author IN ('a', 'Z', 'ä', 'B', 'z') AS a, author > ANY (tags) AS b, title < ALL (names) AS c, names::text[] < tags AS d FROM posts;
SELECT id, upper(author), lower(author), upper(title COLLATE "C.utf8") AS a, upper(title COLLATE "C") AS b, lower(title COLLATE "tr-x-icu") AS c, title COLLATE "tr-x-icu" ILIKE 'ı%' AS d FROM posts;
SELECT id, (title || author) < 'b' AS a, coalesce(title, author) < 'b' AS b, CASE WHEN rank > 1 THEN author ELSE 'Z' END < 'b' AS c, rank::text || title < '1b' AS d, (author || names[1]) COLLATE "C" < 'b' AS e FROM posts;
SELECT id, low FROM (SELECT id, title COLLATE "und-x-icu" AS low, 'B' COLLATE "sv-x-icu" AS bound FROM posts) p WHERE low < 'b' AND bound > 'a';
SELECT rank, string_agg(author, ',' ORDER BY author DESC) AS a, array_agg(id ORDER BY title COLLATE "und-x-icu" NULLS FIRST, id) AS b, array_agg(DISTINCT author) AS c, percentile_disc(0.5) WITHIN GROUP (ORDER BY author) AS d FROM posts GROUP BY rank;
SELECT id, rank() OVER (ORDER BY author DESC) AS a, dense_rank() OVER (PARTITION BY rank ORDER BY names NULLS FIRST) AS b, lag(tags) OVER (ORDER BY title COLLATE "en-x-icu", id) AS c, max(author) OVER (PARTITION BY votes) AS d FROM posts;
SELECT id, author, tags FROM posts ORDER BY author, tags COLLATE "und-x-icu" DESC, id LIMIT 9 OFFSET 2;
