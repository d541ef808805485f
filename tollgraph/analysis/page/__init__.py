"""The figures that the HTML page shows."""
