"""Table files as people save them: separators, headers, amounts, dates and times."""
