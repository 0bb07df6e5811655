-- Creates the databases, the roles and an example table for compose.yaml.
\getenv password POSTGRES_PASSWORD
CREATE ROLE freshet LOGIN PASSWORD :'password';
CREATE ROLE debezium LOGIN REPLICATION PASSWORD :'password' IN ROLE pg_read_all_data;
CREATE DATABASE analytics OWNER freshet;
CREATE DATABASE shop;
\connect shop
CREATE PUBLICATION shop FOR ALL TABLES;
CREATE TABLE orders (order_id int PRIMARY KEY, user_id int, price numeric(10,2));
INSERT INTO orders VALUES (1, 7, 19.50), (2, 7, 5.25), (3, 8, 99.90);
