"""From folders and tables to one row for each image. Every file and row is accounted for."""
