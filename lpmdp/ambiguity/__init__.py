"""Sets of transition probabilities that nature may choose from."""
