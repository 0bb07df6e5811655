"""Private PostgreSQL, Kafka and Debezium on loopback, for the tests, the demo and the benchmark."""
