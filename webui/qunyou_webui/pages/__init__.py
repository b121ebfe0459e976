"""One module for each page. It exposes `router`, and `NAV` if it is in the sidebar."""
