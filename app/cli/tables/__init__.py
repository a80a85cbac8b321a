"""Reading CSV files as spreadsheets and people save them. What is ambiguous is refused."""
