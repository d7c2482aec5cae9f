"""What every service needs: serving, channels, settings and plug-ins."""
