"""The extensions by which a file is taken for a recording."""

AUDIO_SUFFIXES = {".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".ogg", ".oga", ".aif"}
AUDIO_SUFFIXES |= {".aiff", ".aifc", ".au", ".caf"}
AUDIO_SUFFIXES |= {".mp3", ".opus", ".m4a", ".aac", ".wma", ".amr", ".wv"}
AUDIO_SUFFIXES |= {".mp4", ".mov", ".webm", ".mkv", ".mka", ".avi", ".3gp"}
