"""The extensions by which a file is taken for a recording."""

UNCOMPRESSED_SUFFIXES = {".wav", ".wave", ".bwf", ".rf64", ".w64", ".aif", ".aiff", ".aifc"}
UNCOMPRESSED_SUFFIXES |= {".au", ".caf"}
AUDIO_SUFFIXES = UNCOMPRESSED_SUFFIXES | {".flac", ".ogg", ".oga"}
AUDIO_SUFFIXES |= {".mp3", ".opus", ".m4a", ".aac", ".wma", ".amr", ".wv"}
AUDIO_SUFFIXES |= {".mp4", ".mov", ".webm", ".mkv", ".mka", ".avi", ".3gp"}
