"""Read tables from CSV, text and workbook files."""
