"""The process that saves files before they change, and compares the workspace afterwards.

It is a process of its own for three reasons. It must act while the kernel is blocked in a native
library. It must outlive a kernel that is killed. And a process that closes any descriptor of a
file loses its locks on it, so the kernel must never read the person's open database.
"""
