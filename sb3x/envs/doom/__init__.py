"""VizDoom from pixels. ViZDoom itself is imported when an env is made."""
