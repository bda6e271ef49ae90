"""Human-readable output: tables, explanations, graphs, plans and the HTML page."""
