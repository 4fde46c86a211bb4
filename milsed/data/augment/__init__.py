"""More variety from the same recordings: cached copies, and remixes drawn for each bag."""
