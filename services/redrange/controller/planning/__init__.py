"""What happens before a request is sent: validation, defaults and estimates."""
