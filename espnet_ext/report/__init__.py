"""One self-contained HTML page about one experiment or several."""
