"""Lets outside agents work in this kernel, once its person has shared it."""
