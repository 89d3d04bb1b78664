"""Ways of cutting tokens: before the backbone, inside it or after it. One file a method."""
