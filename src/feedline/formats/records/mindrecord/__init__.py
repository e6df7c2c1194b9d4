"""MindSpore's record files: shards made of a JSON header and pages, with a SQLite index beside each.

A row is in two parts, each behind its length. Scalars are a MessagePack map in a raw page, and bytes and arrays are in
a blob page. The rows of one blob page are a group, whose scalars are together in one raw page.
"""
