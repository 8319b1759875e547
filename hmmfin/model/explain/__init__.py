"""What a fit means: its tables, standard errors and diagnostics."""
