"""Cutting tokens inside the backbone, where it saves compute."""
