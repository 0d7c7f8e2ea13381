"""The linear programs, each beside the code that reads its solution back into arrays."""
