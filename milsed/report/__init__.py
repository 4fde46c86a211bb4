"""Pictures, players and the HTML report."""
