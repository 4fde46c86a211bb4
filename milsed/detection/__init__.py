"""From audio of any length to frame scores and events, without Keras."""
