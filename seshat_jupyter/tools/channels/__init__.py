"""Channels: durable threads that the person and agents share. Agents reply with `emit_output`."""
