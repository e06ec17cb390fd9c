"""Fast implementations of the standard ViT, ResNet and text transformer."""
