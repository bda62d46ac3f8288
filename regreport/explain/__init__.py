"""From results to words and plots. Nothing reads the words back."""
