"""A QQ chat-bot agent."""
