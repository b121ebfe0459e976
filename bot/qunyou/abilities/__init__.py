"""What a group expects of a member: pictures, stickers, reminders and summaries."""
