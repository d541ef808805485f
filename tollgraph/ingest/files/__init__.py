"""Containers: finding files, and reading records out of CSV, JSON, Parquet and protobuf."""
