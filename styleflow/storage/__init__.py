"""Files, tables, caches and HTML output."""
