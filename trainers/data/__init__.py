"""Every data source, read into one table of samples."""
