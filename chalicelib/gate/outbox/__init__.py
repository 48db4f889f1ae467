"""Delivering the outbox: email, alerts and events."""
