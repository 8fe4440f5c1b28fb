"""The cluster suite: Wings on FoundationDB, and on MinIO with the latency of S3."""
