"""Figure data for the browser, and Vega, CSV and HTML output."""
