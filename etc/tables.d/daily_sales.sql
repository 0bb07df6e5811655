-- A dynamic table in SQL. One file can hold any number of sources and tables.
-- This table refreshes on a schedule, every minute. For a freshness, see spend_by_user.conf.

CREATE DYNAMIC TABLE daily_sales
SCHEDULE '* * * * *'
WITH (description = 'Buyers and takings by day')
AS SELECT ordered_at::date AS day,
          count(DISTINCT user_id) AS buyers,
          sum(price) FILTER (WHERE status = 'paid') AS paid,
          max(price) AS largest
   FROM orders
   GROUP BY 1;
