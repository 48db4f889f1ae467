"""An agent's usage, and how far back each rule looks."""
