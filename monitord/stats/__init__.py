"""Online statistics, vectorised over series."""
