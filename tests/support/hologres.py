"""The tables and queries of the two workflows that Hologres documents for its dynamic tables."""

ORDERS = (
    "CREATE TABLE orders (order_id INT PRIMARY KEY, user_id INT, user_name TEXT, price FLOAT,"
    " order_time TIMESTAMPTZ)"
)
PER_USER = (
    "SELECT user_id, user_name, COUNT(*) AS order_count, SUM(price) AS total_price"
    " FROM public.orders GROUP BY user_id, user_name"
)
USERS = (
    "CREATE TABLE users (user_id INT PRIMARY KEY, user_name TEXT, region TEXT,"
    " registration_time TIMESTAMPTZ)"
)
PER_DAY = (
    "SELECT user_id, user_name, region, registration_time, CAST(registration_time AS DATE) AS ds"
    " FROM public.users"
)
NEW_USERS = "dwd_user_new_user_detail_di"
