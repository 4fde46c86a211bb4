"""Pictures and playable excerpts, by which results draw themselves."""
