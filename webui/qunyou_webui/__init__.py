"""The owner's console: routes, templates and static files. Its rules live in `qunyou.services`."""
