"""How a solution responds to changes in rewards, bounds and transition probabilities."""
