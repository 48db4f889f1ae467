"""The only code that knows how earlier releases stored things."""
