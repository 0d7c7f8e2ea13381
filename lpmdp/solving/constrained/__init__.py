"""Problems with rows beyond flow balance: side constraints, and programs that a user edited."""
