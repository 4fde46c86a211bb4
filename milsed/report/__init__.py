"""The HTML page on which detections are seen, heard and judged."""
