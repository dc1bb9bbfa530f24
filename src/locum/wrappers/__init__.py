"""What goes round any technique: several outputs, a base model, smoothing and bounds."""
