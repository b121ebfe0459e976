"""What the owner can do, for chat commands, the command line and the WebUI alike."""
