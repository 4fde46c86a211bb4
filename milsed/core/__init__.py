"""What every layer may use: errors, spans and scores in time, safe writes, parallel work."""

__version__ = "0.1.0"
