"""Commands: the web page."""
