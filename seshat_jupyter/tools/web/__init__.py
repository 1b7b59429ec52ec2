"""Reading pages and documents from the web, and searching it."""
