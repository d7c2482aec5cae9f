"""`redrange init`: from a curl command to the files that describe an application."""
