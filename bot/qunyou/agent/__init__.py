"""The chat worker, the gate, the action loop and the outbox."""
