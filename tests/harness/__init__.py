"""Runs Wings, Apache Kafka and Java programs for the client tests and the benchmark."""
