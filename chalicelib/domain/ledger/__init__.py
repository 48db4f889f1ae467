"""One ledger for each party, and the matcher that compares a request with it."""
