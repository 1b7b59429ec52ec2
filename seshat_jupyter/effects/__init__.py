"""Seeing what running code does to files, databases, hosts and programs.

`watch` is told of each effect just before it happens, by `audit` and by the wrapped library
functions of `doors`. `file_watch` talks to a `helper` process, which saves files before they
change and compares the workspace afterwards. What it saves goes into `saved_versions`.
"""
