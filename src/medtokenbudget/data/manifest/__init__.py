"""The files in which a study hands its images and splits to later jobs."""
