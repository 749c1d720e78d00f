"""Tables in files, as samples."""
