"""Wings beside Apache Kafka, under the same load from the same client."""
