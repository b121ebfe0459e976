"""From a file's bytes to indexed passages. It runs in a child process, as the package `reading`.

So its imports of itself are relative: by its full name it would bring the whole bot with it.
"""
