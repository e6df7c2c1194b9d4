"""Columns in memory, in Parquet files and in databases."""
