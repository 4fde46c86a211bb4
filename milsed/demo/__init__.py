"""A first run that needs no data: synthetic street scenes."""
