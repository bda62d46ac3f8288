"""The data behind each plot. Drawing is left to render/."""
