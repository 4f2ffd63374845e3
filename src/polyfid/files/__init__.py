"""Users' files: tables, inputs files and exported code."""
