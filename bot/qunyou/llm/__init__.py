"""The model client, routing and the ledger."""
